// Threads that live for one loop: nothing idles, and a fork is safe.
#pragma once
#include <algorithm>
#include <atomic>
#include <functional>

namespace pcsimp {

// Starting a thread costs about as much as a light pass over this many points.
constexpr int kPointsPerThread = 8192;

inline int threads_for(long points, int threads) {
  return int(std::clamp<long>(points / kPointsPerThread, 1, std::max(threads, 1)));
}

// Runs `job` on this thread and on up to `helpers` more, and waits for those that got to start it.
void run_with_helpers(int helpers, const std::function<void()>& job);

// Calls work(task, scratch) for every task, with one Scratch a thread. Tasks write to places of
// their own and sum nothing across each other, so the result is the same for any thread count.
template <class Scratch, class Work>
void for_tasks_with(int tasks, int threads, Work work) {
  std::atomic<int> next{0};
  run_with_helpers(std::min(threads, tasks) - 1, [&] {
    Scratch scratch{};
    for (int task; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) {
      work(task, scratch);
    }
  });
}

template <class Work>
void for_tasks(int tasks, int threads, Work work) {
  for_tasks_with<char>(tasks, threads, [&](int task, char&) { work(task); });
}

inline int blocks(int n, int size) { return (n + size - 1) / size; }

// Calls work(begin, end) for each block of [0, n).
template <class Work>
void for_blocks(int n, int size, int threads, Work work) {
  for_tasks(blocks(n, size), threads, [&](int b) { work(b * size, std::min(n, (b + 1) * size)); });
}

}  // namespace pcsimp
