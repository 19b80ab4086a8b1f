// `upgrade MODULE... --cluster`: this node first, and then the others by name.
#include "cluster/remote_admin.hpp"
#include "schema/json.hpp"

namespace molt::host::cluster {

Json RemoteAdmin::upgrade_all(const Request& request, const Run& locally) {
  if (request.has("--only")) throw Error(usage_error, "--only is for one service, and does not go with --cluster");
  if (const std::string trouble = membership_.trouble(); !trouble.empty())
    throw detail::make_error(MOLT_UNREACHABLE, "this node is cut off from the cluster: " + trouble);
  const Words modules = request.all("MODULE");
  const std::string release = fmt::format("{}", fmt::join(modules, ", "));
  std::map<std::string, std::string> digests;
  for (const std::string& module : modules) digests[module] = own_.digest(module);
  Words words = request.words;
  std::erase(words, "--cluster");

  std::vector<std::pair<std::string, NodeId>> nodes{{router_.options().node_name, router_.node_id()}};
  Words lost;
  for (const auto& [name, node] : links_.members()) {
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
      const std::string theirs = node == router_.node_id()
                                     ? own_.digest(module)
                                     : ask(node, NodeDigest{module}, router_.options().call_timeout);
      if (theirs != digest) {
        throw detail::make_error(MOLT_REFUSED, fmt::format("its {} is another build: SHA-256 {:.12}, and not {:.12}",
                                                           own_.file_name(module), theirs, digest));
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
      const Json result = node == router_.node_id() ? locally(request) : command_at(node, words, request);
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
