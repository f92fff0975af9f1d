#include "engine/devices/jpeg_feeder.hpp"

#include <thread>

#include "io/formats/jpeg/index.hpp"

namespace grayhound::engine {
namespace {

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

JpegFeeder::JpegFeeder(const Context& context, const JpegOperation& operation,
                       std::span<const Assignment> jobs, JpegJobs jpegs, Schedule& schedule,
                       Callbacks callbacks)
    : context_(context),
      operation_(operation),
      jobs_(jobs),
      jpegs_(std::move(jpegs)),
      schedule_(schedule),
      callbacks_(std::move(callbacks)),
      pool_(context.accelerator.batches()) {}

const Job& JpegFeeder::job_at(std::size_t index) const {
  return context_.plan.jobs[jobs_[index].job];
}

double JpegFeeder::work_of(std::size_t index) const {
  return jpegs_.by_index[index] ? JpegRates::work_of(job_at(index).status.size) : 0;
}

void JpegFeeder::with_rates(const auto& use) {
  if (!jpegs_.rates) return;
  const std::scoped_lock lock(rates_mutex_);
  use(*jpegs_.rates, seconds_since(start_));
}

bool JpegFeeder::step(Worker& worker) {
  start_gpu_if_it_pays();
  // Asked first, or the start could end unseen after the pool was found empty.
  const bool starting = context_.accelerator.starting();
  if (LoadedBatch* const done = pool_.take_done()) return collect(worker, *done), true;
  if (LoadedBatch* const free = pool_.take_free(); free != nullptr && fill(worker, *free))
    return true;
  if (decode_on_cpu(worker, starting)) return true;
  if (LoadedBatch* const oldest = pool_.take_oldest()) return collect(worker, *oldest), true;
  if (starting) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return starting;
}

void JpegFeeder::start_gpu_if_it_pays() {
  bool pays = false;
  const bool has_gpu = pool_.has_batches();
  with_rates([&](const JpegRates& rates, double now) {
    pays = has_gpu ? rates.another_gpu_pays(now) : rates.estimate(now).gpu_pays();
  });
  if (pays && context_.accelerator.start_next())
    with_rates([](JpegRates& rates, double now) { rates.gpu_starts(now); });
}

bool JpegFeeder::decode_on_cpu(Worker& worker, bool gpu_is_starting) {
  const bool has_gpu = pool_.has_batches();
  const auto index = schedule_.take([&](std::size_t next) {
    if (!jpegs_.by_index[next]) return true;
    bool wanted = false;
    with_rates([&](JpegRates& rates, double now) {
      const double work = work_of(next);
      wanted = has_gpu ? !rates.suits_gpu(work, now) || rates.fits_beside_gpu(work, now)
                       : !gpu_is_starting || rates.gpu_is_overdue(now);
      if (wanted) rates.take(work);
    });
    return wanted;
  });
  if (!index) return false;
  const bool measured =
      jpegs_.by_index[*index] && (!operation_.reads || operation_.reads(job_at(*index)));
  const auto start = std::chrono::steady_clock::now();
  callbacks_.process_on_cpu(worker, *index);
  if (measured)
    with_rates(
        [&](JpegRates& rates, double) { rates.cpu_did(work_of(*index), seconds_since(start)); });
  return true;
}

/// Returns whether it took any job.
bool JpegFeeder::fill(Worker& worker, LoadedBatch& loaded) {
  const auto wanted = [&](std::size_t next) {
    // Other files are taken only to get past them.
    if (!jpegs_.by_index[next]) return !loaded.pictures.empty();
    bool suits = loaded.batch->has_room(job_at(next).status.size);
    with_rates([&](JpegRates& rates, double now) {
      suits = suits && rates.suits_gpu(work_of(next), now);
      if (!suits) return;
      rates.take(work_of(next));
      rates.gpu_gets(work_of(next), now);
    });
    return suits;
  };
  bool took = false;
  try {
    for (Added added = Added::yes; added != Added::next_batch;) {
      const auto index = schedule_.take(wanted);
      if (!index) break;
      took = true;
      // From here on, a failure of the batch puts the job back.
      loaded.pictures.push_back({*index, {}, {}});
      added = jpegs_.by_index[*index] ? add(loaded, *index) : Added::never;
      if (added == Added::yes) continue;
      loaded.pictures.pop_back();
      with_rates([&](JpegRates& rates, double now) {
        rates.gpu_returns(work_of(*index), 0, now);
        if (added == Added::next_batch) rates.take(-work_of(*index));
      });
      added == Added::never ? schedule_.hand_back(*index) : schedule_.put_back(*index);
      worker.resources.pool.wake();
    }
    if (!loaded.pictures.empty()) loaded.batch->submit();
    loaded.pictures.empty() ? pool_.put_free(&loaded) : pool_.put_submitted(&loaded);
  } catch (const DeviceError& error) {
    retire(loaded, 0, error);
  }
  if (took) worker.resources.pool.wake();
  return took;
}

JpegFeeder::Added JpegFeeder::add(LoadedBatch& loaded, std::size_t index) try {
  const Job& job = job_at(index);
  const std::uint64_t size = job.status.size;
  // A batch keeps its memory, so each may have only its share of the budget.
  const std::uint64_t share = context_.accelerator.setup().batches.host_bytes;
  if (size > std::min<std::uint64_t>(share / 2, JpegIndex::kMostBytes) ||
      (operation_.reads && !operation_.reads(job))) {
    return Added::never;
  }
  io::Input input = job.source.open(context_.request.read);
  // A compressed member's size is known only from its archive.
  if (input.size().value_or(job.source.member ? size : 0) != size) return Added::never;
  std::uint8_t* const file = loaded.batch->staging(size);
  input.size() ? input.read_at(0, file, size) : input.read_exactly(file, size);
  if (!input.size() && !input.peek(1).empty()) return Added::never;
  input.finish();
  auto jpeg = io::jpeg::read_index({file, size}, file);
  if (!jpeg || jpeg->info.pixels() > context_.request.read.max_pixels) return Added::never;
  const auto output = operation_.output(job, jpeg->info);
  if (!output || (output != JpegOutput::none && 2 * size + jpeg->info.pixels() > share))
    return Added::never;
  if (!loaded.batch->add(std::move(jpeg->index), jpeg->info.metadata.orientation, *output))
    return loaded.pictures.size() > 1 ? Added::next_batch : Added::never;
  loaded.pictures.back() = {index, std::move(jpeg->info), *output};
  return Added::yes;
} catch (const FileError&) {
  // The CPU will meet the same error, and report it.
  return Added::never;
} catch (const std::bad_alloc&) {
  return Added::never;
}

void JpegFeeder::collect(Worker& worker, LoadedBatch& loaded) {
  std::size_t finished = 0;
  try {
    loaded.batch->wait();
    for (; finished < loaded.pictures.size(); ++finished) {
      const LoadedBatch::Picture& picture = loaded.pictures[finished];
      const auto result = loaded.batch->result(finished);
      const double work = work_of(picture.index);
      with_rates(
          [&](JpegRates& rates, double now) { rates.gpu_returns(work, result ? work : 0, now); });
      if (!result) {
        schedule_.hand_back(picture.index);
        continue;
      }
      Outcome outcome = attempt([&] {
        return operation_.finish(job_at(picture.index), worker,
                                 {picture.info, picture.output, *result});
      });
      outcome.decoded_on_gpu = true;
      callbacks_.finish(picture.index, std::move(outcome));
    }
    pool_.put_free(&loaded);
  } catch (const DeviceError& error) {
    retire(loaded, finished, error);
  }
  worker.resources.pool.wake();
}

/// The other batches may still work, for instance where the GPU's memory has run out.
void JpegFeeder::retire(LoadedBatch& loaded, std::size_t finished, const DeviceError& error) {
  for (const LoadedBatch::Picture& picture : std::span(loaded.pictures).subspan(finished)) {
    with_rates([&](JpegRates& rates, double now) {
      rates.gpu_returns(work_of(picture.index), 0, now);
      rates.take(-work_of(picture.index));
    });
    schedule_.put_back(picture.index);
  }
  if (!pool_.retire_one()) return;
  if (context_.accelerator.setup().required) throw error;
  context_.accelerator.give_up(error);
}

}  // namespace grayhound::engine
