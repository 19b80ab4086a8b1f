#include "node/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <molt/detail/printable.hpp>

#include "node/monitor.hpp"
#include "node/node.hpp"

namespace molt::host {
namespace {

/// Past this many, named services are only counted under their module, as those without a name are: a name for each
/// player must not become a series for each.
constexpr std::size_t most_named_services = 200;

class Page {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  void add(const std::string& name, std::string_view help, double value, Labels labels = {},
           std::optional<bool> is_counter = {}) {
    prometheus::MetricFamily& family = families_[name];
    family.name = name;
    family.help = help;
    family.type =
        is_counter.value_or(name.ends_with("_total")) ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
    for (auto& label : labels) label.value = detail::printable(label.value);  // the format demands valid UTF-8
    prometheus::ClientMetric& metric = family.metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = value;
  }

  [[nodiscard]] std::string text() const {
    std::vector<prometheus::MetricFamily> all;
    all.reserve(families_.size());
    for (const auto& [name, family] : families_) all.push_back(family);
    return prometheus::TextSerializer().Serialize(all);
  }

 private:
  std::map<std::string, prometheus::MetricFamily> families_;
};

template <class T>
double real(T number) {
  return static_cast<double>(number);
}

void add_tally(Page& page, const std::string& prefix, const Tally& tally, const Page::Labels& labels) {
  page.add(prefix + "messages_total", "Messages handled.", real(tally.messages), labels);
  page.add(prefix + "refused_total", "Requests that a mailbox refused.", real(tally.refused), labels);
  page.add(prefix + "errors_total", "Handlers that failed, and messages that reached none.", real(tally.errors),
           labels);
  page.add(prefix + "busy_seconds_total", "Time in handlers, by sampling.", real(tally.busy) / 1e9, labels);
}

void add_services(Page& page, const Census& census, const Names& names) {
  struct Module {
    std::uint64_t services = 0;
    std::uint64_t depth = 0;
    std::uint64_t calls = 0;
    std::uint64_t timers = 0;
  };
  std::map<std::string, Module> modules;
  const auto [services, tallies] = census.take();
  for (std::size_t named = 0; const Snapshot& service : services) {
    Module& module = modules[service.generation->module];
    module = {module.services + 1, module.depth + service.depth, module.calls + service.calls,
              module.timers + service.timers};
    const std::string name = named < most_named_services ? names.first_of(service.id) : "";
    if (name.empty()) continue;
    ++named;
    const Page::Labels labels{{"module", service.generation->module}, {"service", name}};
    add_tally(page, "molt_service_", {service.messages, service.refused, service.errors, service.busy}, labels);
    page.add("molt_service_mailbox_messages", "Messages waiting.", real(service.depth), labels);
  }
  for (const auto& [name, tally] : tallies) {
    const Page::Labels labels{{"module", name}};
    add_tally(page, "molt_", tally, labels);
    page.add("molt_services", "Services.", real(modules[name].services), labels);
    page.add("molt_mailbox_messages", "Messages waiting.", real(modules[name].depth), labels);
    page.add("molt_pending_calls", "Calls awaiting an answer.", real(modules[name].calls), labels);
    page.add("molt_timers", "Timers set.", real(modules[name].timers), labels);
  }
}

std::string metrics_page(Node& node) {
  const Core& core = node.core();
  Page page;
  add_services(page, core.census, core.names);
  for (const GenerationInfo& each : node.loader().generations()) {
    if (each.status != "current") continue;
    const Page::Labels labels{{"module", each.module}};
    page.add("molt_module_generation", "The generation that new services get.", each.number, labels);
    page.add("molt_crashes_total", "Crashes of the module's isolated generations.", real(each.crashes), labels);
  }
  for (const molt_status status :
       {MOLT_NO_SERVICE, MOLT_SERVICE_EXITED, MOLT_MAILBOX_FULL, MOLT_TOO_LARGE, MOLT_UNREACHABLE}) {
    page.add("molt_undelivered_total", "Requests that were not queued.", real(core.router.refusals(status)),
             {{"code", molt_status_code(status)}});
  }
  page.add("molt_late_replies_total", "Replies that came after their call had ended.",
           real(core.router.late_replies()));
  page.add("molt_dropped_log_lines_total", "Lines that the logger had no room for.", real(core.log.dropped()));
  page.add("molt_stalls_total", "Handlers that ran past stall_after.", real(node.monitor().stalls()));
  page.add("molt_workers", "Worker threads.", core.options.workers);
  for (const std::unique_ptr<Feature>& feature : node.features()) {
    for (const Feature::Measure& measure : feature->measures()) {
      page.add(measure.name, measure.help, measure.value,
               measure.kind.empty() ? Page::Labels() : Page::Labels{{"kind", measure.kind}});
    }
  }
  for (const auto& [key, is_counter, value] : core.series.all())
    page.add(key.name, "Set by a service.", value, {{"module", key.module}, {"service", key.service}}, is_counter);
  return page.text();
}

net::TextServer::Page answer_http(Node& node, std::string_view path) {
  if (path == "/metrics") return {200, metrics_page(node)};
  if (path == "/healthz") {
    if (node.monitor().every_worker_is_stalled()) return {503, "every worker is stalled\n"};
    return {200, "ok\n"};
  }
  if (path == "/readyz") {
    if (!node.ready()) return {503, "not ready\n"};
    return {200, "ready\n"};
  }
  return {404, "there are /metrics, /healthz and /readyz\n"};
}

}  // namespace

std::unique_ptr<net::TextServer> serve_metrics(Node& node, const std::string& address) try {
  return std::make_unique<net::TextServer>(address, "text/plain; version=0.0.4; charset=utf-8",
                                           std::bind_front(answer_http, std::ref(node)));
} catch (const std::exception& error) {
  throw std::runtime_error(fmt::format("cannot serve metrics on {}: {}", address, error.what()));
}

}  // namespace molt::host
