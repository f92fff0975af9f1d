#pragma once

#include <string>

#include "app/commands/batch.hpp"

namespace grayhound::app {

Totals run_gray(const Invocation& context);
Totals run_hist(const Invocation& context);
Totals run_sum(const Invocation& context);
Totals run_stats(const Invocation& context);
Totals run_info(const Invocation& context);

/// The text of `grayhound devices`.
std::string describe_devices();

}  // namespace grayhound::app
