// Threads that live for one loop: nothing idles, and a fork is safe.
#pragma once
#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <vector>

namespace pcsimp {

// Starting a thread costs about as much as a light pass over this many points.
constexpr int kPointsPerThread = 8192;

inline int threads_for(long points, int threads) {
  return int(std::clamp<long>(points / kPointsPerThread, 1, std::max(threads, 1)));
}

// Calls work(task, scratch) for every task, with one Scratch a thread. Tasks write to places of
// their own and sum nothing across each other, so the result is the same for any thread count.
template <class Scratch, class Work> void for_tasks_with(int tasks, int threads, Work work) {
  std::atomic<int> next{0};
  const auto drain = [&] {
    Scratch scratch{};
    for (int task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) work(task, scratch);
  };
  std::vector<std::future<void>> others;
  for (int t = 1; t < std::min(threads, tasks); ++t) others.push_back(std::async(std::launch::async, drain));
  drain();
  for (auto& other : others) other.get();
}

template <class Work> void for_tasks(int tasks, int threads, Work work) {
  for_tasks_with<char>(tasks, threads, [&](int task, char&) { work(task); });
}

inline int blocks(int n, int size) { return (n + size - 1) / size; }

// Calls work(begin, end) for each block of [0, n).
template <class Work> void for_blocks(int n, int size, int threads, Work work) {
  for_tasks(blocks(n, size), threads, [&](int b) { work(b * size, std::min(n, (b + 1) * size)); });
}

}  // namespace pcsimp
