#pragma once

#include "frontend/placement.h"
#include "ort/model.h"

namespace clpace::ort {

// Takes the nodes that can run on the device, at whatever sizes arrive.
frontend::Placement survey(const Model& model, const DeviceFacts& device);

// Declines nodes, or those in their branches, whose definitions clpace does not implement.
void check_definitions(const std::vector<Node>& nodes);

// Marks each If that must start a partition, because the device computes what decides its plan.
std::vector<bool> find_waiting_nodes(const Model& model, const frontend::Placement& placement);

// Groups the taken nodes, in ascending order, so that fusing each group into one node leaves the
// graph without a cycle. With `take_every_island`, nodes stay even where the CPU would be quicker.
std::vector<frontend::Members> find_partitions(const Model& model, frontend::Placement& placement,
                                               bool take_every_island);

// The work at typical sizes, or a guess where the nodes do not allow those.
frontend::Work typical_work(const Model& model, const frontend::Members& members);

}  // namespace clpace::ort
