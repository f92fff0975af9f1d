#include "app/commands/rows.hpp"

#include <fmt/core.h>

namespace grayhound::app {
namespace {

/// The pages of several files could not be told apart without their names.
bool names_files(const Invocation& context) {
  return context.options.per_file || (context.options.per_page && context.plan.batch);
}

}  // namespace

RowKey::RowKey(const Invocation& context, const Job& job, std::uint64_t page)
    : file_(names_files(context) ? &job.source.name : nullptr),
      page_(context.options.per_page ? std::optional(page) : std::nullopt) {}

std::string RowKey::csv_header(const Invocation& context) {
  return fmt::format("{}{}", names_files(context) ? "file," : "",
                     context.options.per_page ? "page," : "");
}

std::string RowKey::csv() const {
  return (file_ != nullptr ? io::csv_name(*file_) + ',' : "") +
         (page_ ? std::to_string(*page_) + ',' : "");
}

io::JsonObject RowKey::json() const {
  io::JsonObject object;
  if (file_ != nullptr) object.text("file", *file_);
  if (page_) object.integer("page", *page_);
  return object;
}

void PageTexts::set(std::uint64_t page, std::string text) {
  const std::scoped_lock lock(mutex_);
  if (page >= texts_.size()) texts_.resize(page + 1);
  texts_[page] = std::move(text);
}

std::string PageTexts::join() {
  std::string all;
  for (; !texts_.empty(); texts_.pop_front()) all += texts_.front();
  return all;
}

Operation describing_operation(const Invocation& context, const Measure& measure,
                               const Describe& describe) {
  if (!context.options.per_page) return reading_operation(context.options, measure);
  return reading_operation(
      context.options, [&context, measure, describe](const Job& job, const Reading& read) {
        PageTexts texts;
        Outcome outcome = read({[&](std::uint64_t) { return measure; },
                                [&](std::uint64_t page, const Tally& tally, const Remeasure&) {
                                  texts.set(page, describe({context, job, page}, tally));
                                }});
        outcome.record = texts.join();
        return outcome;
      });
}

RowPrinter::RowPrinter(const Invocation& context, std::string_view columns)
    : console_(context.console) {
  if (!context.options.json && !columns.empty())
    header_ = fmt::format("{}{}\n", RowKey::csv_header(context), columns);
}

void RowPrinter::print(const std::string& rows) {
  if (!header_.empty()) console_.print(output_, std::exchange(header_, {}));
  console_.print(output_, rows);
}

}  // namespace grayhound::app
