// K-means with a given number of centres in each cluster, started by bisection.
#pragma once
#include "simplify/cloud.hpp"

namespace pcsimp {

struct GroupRules {
  int batch;  // groups that come from one parent trade members, this many at most
  int steps;  // of Lloyd's algorithm
};

// Writes each group's centre and the member nearest to it, cluster by cluster.
void find_groups(const Cloud& cloud, const float* weights, const int32_t* labels, int clusters,
                 const int32_t* quotas, GroupRules rules, int32_t* places, float* centres,
                 int threads);

}  // namespace pcsimp
