// The Python module, with the bindings of the simplifier's loops.
#include "common/bindings.hpp"
#include "simplify/clusters.hpp"
#include "simplify/cover.hpp"
#include "simplify/features.hpp"
#include "simplify/gain_tree.hpp"
#include "simplify/groups.hpp"

using namespace pybind11::literals;
using namespace pcsimp;

namespace {

using Places = py::array_t<int32_t, py::array::c_style | py::array::forcecast>;

template <class T>
auto view(const T* (*data)(const Cloud&), Shape (*shape)(const Cloud&)) {
  return [=](const py::object& self) {
    return Array<T>(shape(self.cast<Cloud&>()), data(self.cast<Cloud&>()), self);
  };
}
Shape per_point(const Cloud& cloud) { return {cloud.size}; }

template <class T>
Array<bool> find_valid(Rows rows, double limit, bool skip_origin) {
  const Validity<T> is_valid{T(limit), skip_origin};
  Array<bool> valid(rows.size);
  bool* const out = valid.mutable_data();
  without_gil([&] {
    for (int i = 0; i < rows.size; ++i) {
      out[i] = is_valid(rows.at<T>(i, 0), rows.at<T>(i, 1), rows.at<T>(i, 2));
    }
  });
  return valid;
}

template <class T>
py::tuple order_rows(const py::array& xyz, double limit, bool skip_origin, bool borrow,
                     int threads) {
  const Rows rows = rows_of(xyz);
  const bool packed =
      py::isinstance<Array<T>>(xyz) && reinterpret_cast<uintptr_t>(xyz.data()) % sizeof(T) == 0;
  Array<T> copy = borrow && packed ? Array<T>(xyz) : Array<T>(Shape{xyz.shape(0), 3});
  T* const out = copy.mutable_data();
  Cloud cloud = without_gil([&] { return order(rows, out, limit, skip_origin, threads); });
  return py::make_tuple(std::move(cloud), copy);
}

void bind_cloud(py::module_& m) {
  py::class_<Cloud>(m, "Cloud", py::module_local())
      .def_readonly("size", &Cloud::size)
      .def_readonly("valid", &Cloud::valid)
      .def_readonly("origin", &Cloud::origin)
      .def_readonly("unit", &Cloud::unit)
      .def_readonly("side", &Cloud::side)
      .def_readonly("is_level", &Cloud::is_level)
      .def_readonly("parted", &Cloud::parted)
      .def_property_readonly("occupied", &Cloud::occupied)
      .def_property_readonly(
          "index",
          view<int32_t>([](const Cloud& c) -> const int32_t* { return c.index.data(); }, per_point))
      .def_property_readonly(
          "shared_bits",
          view<int16_t>([](const Cloud& c) -> const int16_t* { return c.shared_bits.data(); },
                        per_point))
      .def_property_readonly(
          "repeats",
          view<int32_t>(
              [](const Cloud& c) { return reinterpret_cast<const int32_t*>(c.repeats.data()); },
              [](const Cloud& c) { return Shape{py::ssize_t(c.repeats.size()), 2}; }))
      .def("points",
           [](const Cloud& cloud) {
             Array<float> xyz(Shape{cloud.size, 3});
             float* const out = xyz.mutable_data();
             for (int i = 0; i < cloud.size; ++i) {
               for (int a = 0; a < 3; ++a) {
                 out[3 * size_t(i) + a] = cloud.points.view().at(i)[a];
               }
             }
             return xyz;
           })
      .def("ascending_rows",
           [](const Cloud& cloud, const Places& places) {
             const int32_t *begin = places.data(), *end = begin + places.size();
             require(std::all_of(begin, end,
                                 [&](int place) { return place >= 0 && place < cloud.size; }),
                     "a place is outside the cloud");
             return written<int64_t>({places.size()}, [&](int64_t* out) {
               cloud.ascending_rows(begin, int(end - begin), out);
             });
           })
      .def("take", [](const Cloud& cloud, const Places& places) {
        const int32_t *begin = places.data(), *end = begin + places.size();
        require(begin == end || (*begin >= 0 && end[-1] < cloud.size &&
                                 std::adjacent_find(begin, end, std::greater_equal<>()) == end),
                "places must ascend within the cloud");
        return without_gil([&] { return cloud.take(begin, int(end - begin)); });
      });
  m.def("order",
        [](const py::array& xyz, double limit, bool skip_origin, bool borrow, int threads) {
          if (py::isinstance<py::array_t<float>>(xyz)) {
            return order_rows<float>(xyz, limit, skip_origin, borrow, threads);
          }
          return order_rows<double>(xyz, limit, skip_origin, borrow, threads);
        });
  m.def("find_valid", [](const py::array& xyz, double limit, bool skip_origin) {
    if (py::isinstance<py::array_t<float>>(xyz)) {
      return find_valid<float>(rows_of(xyz), limit, skip_origin);
    }
    return find_valid<double>(rows_of(xyz), limit, skip_origin);
  });
}

void bind_features(py::module_& m) {
  m.attr("MOST_NEIGHBOURS") = kMostNeighbours;
  const auto probes_of = [](const Cloud& cloud, int stride) {
    require(stride >= 1 && stride <= cloud.size, "the stride must be from 1 to the cloud's size");
    return probe_count(cloud.size, stride);
  };
  // A window of zero asks for the exact neighbours.
  m.def(
      "find_neighbours",
      [=](const Cloud& cloud, int stride, int k, float reach, int threads, int window) {
        require(k >= 1 && k <= min(kMostNeighbours, cloud.size) && reach > 0,
                "k or the reach is out of range");
        require(window == 0 || (window >= 32 && window <= kWidestWindow && window % kLanes == 0),
                "the window is out of range");
        return written<int32_t>({probes_of(cloud, stride), k}, [&](int32_t* out) {
          if (window) {
            find_quick_neighbours(cloud, stride, k, reach, window, out, threads);
          } else {
            find_neighbours(cloud, stride, k, reach, out, threads);
          }
        });
      },
      "cloud"_a, "stride"_a, "k"_a, "reach"_a, "threads"_a, "window"_a = 0);
  m.def("fit_shapes", [=](const Cloud& cloud, int stride, const Array<int32_t>& neighbours,
                          bool planar, int threads) {
    const py::ssize_t probes = probes_of(cloud, stride), k = neighbours.shape(1);
    Array<float> curvature(probes), normals(Shape{probes, 3}), off_centre(probes);
    float *c = curvature.mutable_data(), *n = normals.mutable_data(),
          *o = off_centre.mutable_data();
    const int32_t* const near = sized(neighbours, probes * k);
    without_gil([&] { fit_shapes(cloud, stride, int(k), near, planar, c, n, o, threads); });
    return py::make_tuple(curvature, normals, off_centre);
  });
  m.def("nearest_probes", [=](const Cloud& cloud, int stride) {
    probes_of(cloud, stride);
    return written<int32_t>({cloud.size},
                            [&](int32_t* out) { nearest_probes(cloud, stride, out); });
  });
  m.def("score_curvature", [](const Array<int32_t>& neighbours, const Array<int32_t>& probe_of,
                              const Array<float>& curvature, float high, float threshold) {
    const int probes = int(neighbours.shape(0)), k = int(neighbours.shape(1));
    const float* const values = sized(curvature, probes);
    return written<bool>({probes}, [&](bool* out) {
      score_curvature(probes, k, neighbours.data(), probe_of.data(), values, high, threshold, out);
    });
  });
}

void bind_clusters(py::module_& m) {
  m.def(
      "assign",
      [](const Cloud& cloud, const Array<float>& centres, const Array<float>& scales,
         const Array<bool>& moving, Array<int32_t> labels, int threads) {
        const int k = int(centres.size() / 3);
        require(k > 0, "there must be a centre");
        sized(scales, k);
        sized(moving, k);
        sized(labels, cloud.size);
        int32_t* const out = labels.mutable_data();
        without_gil(
            [&] { assign(cloud, k, centres.data(), scales.data(), moving.data(), out, threads); });
      },
      "cloud"_a, "centres"_a, "scales"_a, "moving"_a, "labels"_a.noconvert(), "threads"_a);
  m.def("describe", [](const Cloud& cloud, const OptionalArray<float>& weights,
                       const Array<int32_t>& labels, const Array<bool>& wanted, float bandwidth,
                       const Array<float>& vectors, const py::object& into, int threads) {
    const py::ssize_t k = wanted.size(), d = vectors.size() / 3;
    const Description out{
        writable<int32_t>(into, "sizes", k),     writable<float>(into, "weights", k),
        writable<float>(into, "centres", 3 * k), writable<float>(into, "heights", 3 * k),
        writable<float>(into, "lo", d * k),      writable<float>(into, "hi", d * k)};
    const float* const w = sized(weights, cloud.size);
    sized(labels, cloud.size);
    without_gil([&] {
      describe(cloud, w, labels.data(), int(k), wanted.data(), bandwidth, int(d), vectors.data(),
               out, threads);
    });
  });
}

py::tuple groups_of_clusters(const Cloud& cloud, const OptionalArray<float>& weights,
                             const Array<int32_t>& labels, const Array<int32_t>& quotas, int batch,
                             int steps, int threads) {
  const float* const each = sized(weights, cloud.size);
  sized(labels, cloud.size);
  py::ssize_t total = 0;
  for (py::ssize_t cluster = 0; cluster < quotas.size(); total += quotas.data()[cluster++]) {
    require(quotas.data()[cluster] >= 0 && batch >= 1, "a quota or the batch is out of range");
  }
  Array<int32_t> places(total);
  Array<float> centres(Shape{total, 3});
  int32_t* const members = places.mutable_data();
  float* const means = centres.mutable_data();
  without_gil([&] {
    find_groups(cloud, each, labels.data(), int(quotas.size()), quotas.data(), {batch, steps},
                members, means, threads);
  });
  return py::make_tuple(places, centres);
}

std::unique_ptr<GainTree> make_gain_tree(const Cloud& cloud, const Array<int32_t>& rows,
                                         const Array<float>& weights,
                                         const Array<int32_t>& probe_of,
                                         const OptionalArray<float>& importance, int run_bits,
                                         int steps, float width, float breadth, float thickness,
                                         float tail, float tail_start, float gap, int threads) {
  require(rows.ndim() == 2 && rows.shape(1) == 2, "each root needs a start and a longest run");
  const auto given = rows.unchecked<2>();
  std::vector<Root> roots;
  for (py::ssize_t i = 0; i < given.shape(0); ++i) {
    const Span points{given(i, 0), i + 1 < given.shape(0) ? given(i + 1, 0) : cloud.size};
    require(points.size() > 0 && given(0, 0) == 0, "the starts must ascend from 0");
    roots.push_back({points, max(given(i, 1), 1)});
  }
  const Weights each{weights.data(), sized(probe_of, cloud.size), sized(importance, cloud.rows)};
  const Gain gain{width, breadth, thickness, tail, tail_start, gap};
  return std::make_unique<GainTree>(cloud, each, roots, run_bits, gain, steps, threads);
}

void bind_groups(py::module_& m) {
  m.def("find_cover", [](const Cloud& cloud, float reach, int most_centres, int threads) {
    require(reach * reach > 0 && reach * reach <= 2 * kLongestSquaredReach,
            "the reach is out of range");
    const Cover cover =
        without_gil([&] { return find_cover(cloud, reach, most_centres, threads); });
    return py::make_tuple(to_array(cover.centres), Array<int32_t>(cloud.size, cover.labels.data()),
                          Array<float>(cloud.size, cover.distances.data()));
  });
  m.def("find_groups", &groups_of_clusters, "cloud"_a, "weights"_a, "labels"_a, "quotas"_a,
        "batch"_a, "steps"_a, "threads"_a);
  m.def("find_roots", [](const Cloud& cloud, float voxel, float usual_gain, float most_groups,
                         float members) {
    require(cloud.size > 0 && members >= 1, "a root needs a point, and a group a member");
    const std::vector<Root> roots =
        without_gil([&] { return find_roots(cloud, {voxel, usual_gain, most_groups, members}); });
    Array<int32_t> rows(Shape{py::ssize_t(roots.size()), 2});
    int32_t* out = rows.mutable_data();
    for (const Root& root : roots) {
      *out++ = root.points.begin;
      *out++ = root.longest_run;
    }
    return rows;
  });
  // The tree borrows the cloud and the arrays of weights, so those must not be converted copies.
  py::class_<GainTree>(m, "GainTree", py::module_local())
      .def(py::init(&make_gain_tree), py::keep_alive<1, 2>(), py::keep_alive<1, 4>(),
           py::keep_alive<1, 5>(), py::keep_alive<1, 6>(), "cloud"_a, "roots"_a,
           "weights"_a.noconvert(), "probe_of"_a.noconvert(), "importance"_a.noconvert(),
           "run_bits"_a, "steps"_a, "width"_a, "breadth"_a, "thickness"_a, "tail"_a, "tail_start"_a,
           "gap"_a, "threads"_a)
      .def("split", &GainTree::split, py::call_guard<py::gil_scoped_release>())
      .def("prune", &GainTree::prune, py::call_guard<py::gil_scoped_release>())
      .def("central_points",
           [](const GainTree& tree) {
             return written<int32_t>({tree.kept_count()},
                                     [&](int32_t* out) { tree.central_points(out); });
           })
      .def(
          "medoids",
          [](const GainTree& tree, const Array<float>& normals, float plane, float tail) {
            const Costs costs{normals.data(), plane, tail};
            return written<int32_t>({tree.kept_count()},
                                    [&](int32_t* out) { tree.medoids(costs, out); });
          },
          "normals"_a, "plane"_a, "tail"_a)
      .def("sizes",
           [](const GainTree& tree) {
             require(tree.kept_count() > 0, "the tree must be pruned first");
             return written<int32_t>({tree.kept_count()},
                                     [&](int32_t* out) { tree.count_points(out); });
           })
      .def("spread", [](const GainTree& tree, const Places& values) {
        require(tree.kept_count() > 0 && values.size() == tree.kept_count(),
                "each group needs a value");
        return written<int32_t>({tree.cloud_size()},
                                [&](int32_t* out) { tree.spread(values.data(), out); });
      });
}

}  // namespace

#define PCSIMP_MODULE(name, m) PYBIND11_MODULE(name, m)
PCSIMP_MODULE(PCSIMP_NAME, m) {
  m.def("has_avx2", [] {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
           __builtin_cpu_supports("bmi2");
#else
    return false;
#endif
  });
  bind_cloud(m);
  bind_features(m);
  bind_clusters(m);
  bind_groups(m);
  bind_map(m);
  bind_measure(m);
  bind_codec(m);
}
