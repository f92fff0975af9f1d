// The output of hist, sum and stats. Each command has a Form, which words one result. A Report has
// the engine apply it to every result, and writes them in order: as text, or through ArrayFile.
#pragma once

#include <mutex>

#include "app/commands/array_file.hpp"
#include "app/commands/batch.hpp"
#include "io/report/histogram.hpp"

namespace grayhound::app {

/// The columns that lead a row, and say what it is about.
class RowKey {
 public:
  RowKey(const Invocation& context, const Key& key);

  [[nodiscard]] bool empty() const { return file_ == nullptr && key_.axes.empty(); }
  /// Each cell is followed by a comma.
  [[nodiscard]] std::string csv() const;
  [[nodiscard]] io::JsonObject json() const;

 private:
  const Key& key_;
  const std::string* file_;
};

/// Thread-safe.
class Form {
 public:
  explicit Form(const Invocation& context) : context_(context), options_(context.options) {}
  Form(const Form&) = delete;
  Form& operator=(const Form&) = delete;
  virtual ~Form() = default;

  /// Gives the CSV's header after the key's columns, or nothing for a bare value.
  virtual std::string header(const Origin& first, bool has_key) = 0;
  virtual std::string rows(const RowKey& key, const Result& result) = 0;

  /// Gives the arrays that the results make up, once all have been described.
  virtual std::vector<ArrayColumn> arrays(const Origin& all) = 0;
  /// Appends one result to the cells of each of those arrays.
  virtual void append_cells(const Result& result, Cells& cells) = 0;

  /// Gives the channels of an output that needs the same ones for every result. The first call
  /// settles them.
  io::Columns fixed_channels(const Origin& first);

 protected:
  const Invocation& context_;
  const Options& options_;

 private:
  std::once_flag settled_;
  io::Columns channels_;
};

class Report {
 public:
  /// It opens the output now, so that a bad path fails before the work.
  Report(const Invocation& context, Form& form, bool has_output = true);

  /// Measures the inputs and writes their results. `print` hears of each job before its results.
  Totals run(Binnings* binnings, const Print& print = {});

 private:
  void write(const Sheet& sheet, const std::string& subject);
  void write_header(const Sheet& sheet);

  const Invocation& context_;
  Form& form_;
  bool has_output_;
  std::optional<io::Output> text_;
  std::optional<ArrayFile> arrays_;
  /// The names of the kept axes in the CSV's header, once that has been written.
  std::optional<std::vector<std::string>> axis_names_;
  std::uint64_t misfits_ = 0;
};

}  // namespace grayhound::app
