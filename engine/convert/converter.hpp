#pragma once

#include "engine/convert/target.hpp"
#include "engine/measure/binnings.hpp"
#include "engine/run/operation.hpp"
#include "io/formats/jpeg/jpeg.hpp"

namespace grayhound::engine {

/// Turns one input into one gray file.
class Converter {
 public:
  Converter(const Request& request, const Plan& plan)
      : request_(request), plan_(plan), binnings_(request) {}

  Outcome convert(const Job& job, io::Input& input, Worker& worker);
  /// The notes and errors of convert() that the header alone foretells.
  Outcome dry_run(const Job& job, io::Input& input, Worker& worker) const;

  [[nodiscard]] const EncoderTables& encoder_tables() const { return encoder_tables_; }
  /// What the GPU can make of a JPEG for finish(), if anything.
  [[nodiscard]] std::optional<JpegOutput> gpu_output(const Job& job,
                                                     const io::ImageInfo& jpeg) const;
  /// The rest of the work on a JPEG that the GPU has made gray.
  Outcome finish(const Job& job, Worker& worker, const DecodedJpeg& jpeg);

 private:
  /// Whether the pixels of this JPEG would be decoded at all.
  [[nodiscard]] bool decodes(const Job& job, const io::ImageInfo& jpeg) const;
  Outcome copy_luma(const Job& job, io::Input& input, const io::ImageInfo& source, Worker& worker);
  /// Reads a file that --in-place need not change, for its damage and its counts.
  Outcome leave_alone(const Job& job, io::Input& input, const io::Format& format, Worker& worker);
  Tally convert_page(io::ImageReader& reader, const Target& target, io::ImageWriter* writer,
                     bool whole_rows, Worker& worker);
  [[nodiscard]] io::OutputOptions output_options(const Job& job, Outcome& outcome,
                                                 bool streams = false) const;

  const Request& request_;
  const Plan& plan_;
  Binnings binnings_;
  EncoderTables encoder_tables_ = io::jpeg::encoder_tables(request_.write);
};

}  // namespace grayhound::engine
