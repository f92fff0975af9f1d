#pragma once

#include "app/console.hpp"
#include "app/options.hpp"
#include "engine/measure/measure.hpp"
#include "engine/run/operation.hpp"

namespace grayhound::app {

/// All that a command runs with.
struct Invocation : Context {
  Invocation(const Options& given, const Plan& jobs, Runtime& engine, Console& screen);

  const Options& options;
  Console& console;
};

struct Totals {
  Tally tally;
  std::uint64_t done = 0;
  std::uint64_t skipped = 0;
  std::uint64_t failed = 0;
  std::uint64_t not_finite = 0;  ///< The objections of --require-finite.

  /// A batch in which nothing worked has no result; one that is merely empty has zero.
  [[nodiscard]] bool has_result() const { return done > 0 || failed == 0; }
};

/// Optional. Called in input order, in the process that reports, for failures too.
using Print = std::function<void(const Job&, const Outcome&)>;

/// Reports the notes, the errors and a summary of `work`, which delivers each job's outcome and
/// returns their total. Only the process that reports gets the numbers of files.
Totals report_batch(const Invocation& context,
                    const std::function<Tally(const Schedule::Deliver&)>& work, const Print& print);

/// Does that for an operation on every job of the plan.
Totals run_batch(const Invocation& context, const Operation& operation, const Print& print);

}  // namespace grayhound::app
