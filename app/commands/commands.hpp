#pragma once

#include <string>

#include "app/run/batch.hpp"

namespace grayhound::app {

Totals run_gray(const Context& context);
Totals run_hist(const Context& context);
Totals run_sum(const Context& context);
Totals run_stats(const Context& context);
Totals run_info(const Context& context);

/// The text of `grayhound devices`.
std::string describe_devices();

}  // namespace grayhound::app
