#include "minimizer/recording.h"

#include "minimizer/rehearsal.h"

namespace shapefuzz::minimizer {
namespace {

/// Copies of the reference's storages. One serves every view of its storage until the next write.
class Snapshots {
 public:
  void adopt(const reference::Tensor& tensor, const HostTensor& given) {
    all_[tensor.storage] = {given.storage, given.storage};
  }

  void expire(const reference::Tensor& tensor) {
    if (const auto found = all_.find(tensor.storage); found != all_.end()) found->second.current = nullptr;
  }

  Recording::Entry take(const reference::Tensor& tensor) {
    Snapshot& snapshot = all_[tensor.storage];
    if (!snapshot.current) {
      const Layout whole = Layout::row_major({std::ssize(tensor.storage->elements)});
      snapshot.current = reference::sample({tensor.dtype, whole, tensor.storage}).storage;
    }
    if (!snapshot.first) snapshot.first = snapshot.current;
    return {HostTensor{tensor.dtype, tensor.layout, snapshot.current}, snapshot.first};
  }

 private:
  struct Snapshot {
    std::shared_ptr<Bytes> first;
    std::shared_ptr<Bytes> current;
  };

  std::map<std::weak_ptr<reference::Storage>, Snapshot, std::owner_less<>> all_;
};

}  // namespace

Recording::Recording(const Case& test, const Baseline& baseline, const std::set<Read>& reads) {
  if (reads.empty()) return;
  const Graph& graph = test.graph;
  Snapshots snapshots;
  const auto at_start = [&](size_t call, const reference::Frame& frame) {
    for (size_t i = 0; i < graph.body.inputs.size(); ++i)
      if (const auto* given = std::get_if<HostTensor>(&test.calls[call][i]))
        snapshots.adopt(frame[graph.body.inputs[i]], *given);
  };
  const auto before = [&](size_t /*call*/, size_t node, const reference::Frame& frame) {
    for (auto read = reads.lower_bound({node, ValueId()}); read != reads.end() && read->first == node; ++read) {
      const ValueId id = read->second;
      entries_[*read].push_back(graph[id].type.is_tensor ? snapshots.take(frame[id])
                                                         : Entry{datum_of(graph, frame, id)});
    }
  };
  const auto after = [&](size_t /*call*/, size_t node, const reference::Frame& frame) {
    for (const ValueId id : graph.body.nodes[node].written()) snapshots.expire(frame[id]);
  };
  rehearse(test, baseline, {at_start, before, after, reads.rbegin()->first + 1});
}

}  // namespace shapefuzz::minimizer
