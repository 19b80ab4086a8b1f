#include "cluster/remote_upgrade.hpp"

#include "schema/json.hpp"

namespace molt::host::cluster {

Json upgrade_cluster(const UpgradeParts& parts, const Request& request,
                     const std::function<Json(const Request&)>& locally) {
  if (request.has("--only")) throw Error(usage_error, "--only is for one service, and does not go with --cluster");
  if (const std::string trouble = parts.membership.trouble(); !trouble.empty())
    throw detail::make_error(MOLT_UNREACHABLE, "this node is cut off from the cluster: " + trouble);
  const Router& router = parts.router;
  const Words modules = request.all("MODULE");
  const std::string release = fmt::format("{}", fmt::join(modules, ", "));
  std::map<std::string, std::string> digests;
  for (const std::string& module : modules) digests[module] = parts.own.digest(module);
  Words words = request.words;
  std::erase(words, "--cluster");

  std::vector<std::pair<std::string, NodeId>> nodes{{router.options().node_name, router.node_id()}};
  Words lost;
  for (const auto& [name, node] : parts.links.members()) {
    if (node != 0) {
      nodes.emplace_back(name, node);
    } else {
      lost.push_back(name);
    }
  }
  Json report{{"summary", ""}, {"nodes", Json::array()}};
  for (const auto& [name, node] : nodes) report["nodes"].push_back({{"node", name}, {"outcome", "not tried"}});
  if (!lost.empty()) report["warning"] = fmt::format("lost, and so left out: {}", fmt::join(lost, ", "));

  const auto check = [&](NodeId node) {
    for (const auto& [module, digest] : digests) {
      const std::string theirs = node == router.node_id()
                                     ? parts.own.digest(module)
                                     : parts.client.ask(node, NodeDigest{module}, router.options().call_timeout);
      if (theirs != digest) {
        throw detail::make_error(MOLT_REFUSED, fmt::format("its {} is another build: SHA-256 {:.12}, and not {:.12}",
                                                           parts.own.file_name(module), theirs, digest));
      }
    }
  };
  std::size_t done = 0;
  std::size_t at = 0;
  bool checked = false;
  const auto failure = [&](std::string_view cause) {
    report["nodes"][at]["outcome"] = cause;
    const std::string summary = checked
                                    ? fmt::format("{} stopped at node {}, after {} of {}: {}", release, nodes[at].first,
                                                  done, nodes.size(), cause)
                                    : fmt::format("{} {} not upgraded, and nothing has changed: node {}: {}", release,
                                                  modules.size() == 1 ? "is" : "are", nodes[at].first, cause);
    report["summary"] = summary;
    return PartialFailure(summary, report);
  };
  try {
    for (at = 1; at < nodes.size(); ++at) check(nodes[at].second);
    checked = true;
    for (at = 0; at < nodes.size(); ++at, ++done) {
      const auto& [name, node] = nodes[at];
      check(node);  // again, since a long upgrade leaves time for a file to change
      if (request.progress) request.progress(fmt::format("node {} ({} of {})", name, at + 1, nodes.size()));
      const Json result = node == router.node_id() ? locally(request) : parts.client.run(node, words, request);
      report["nodes"][at]["outcome"] = result.at("summary");
    }
  } catch (const Error& error) {
    if (error.code() == usage_error) throw;
    throw failure(error.text());
  }
  report["summary"] = fmt::format("{}: {} on {} nodes", release,
                                  request.has("--dry-run") ? "rehearsed, and nothing has changed," : "upgraded", done);
  return report;
}

}  // namespace molt::host::cluster
