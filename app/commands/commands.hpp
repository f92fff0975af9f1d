#pragma once

#include <string>

#include "app/commands/batch.hpp"
#include "io/report/histogram.hpp"

namespace grayhound::app {

Totals run_gray(const Invocation& context);
Totals run_hist(const Invocation& context);
Totals run_sum(const Invocation& context);
Totals run_stats(const Invocation& context);
Totals run_info(const Invocation& context);

/// Tells the user of the values that fell in no bin, if any did.
void note_uncounted(const Invocation& context, const io::Histogram& histogram);

/// The text of `grayhound devices`.
std::string describe_devices();

}  // namespace grayhound::app
