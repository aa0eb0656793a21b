// The Python module, with the bindings of the simplifier's loops.
#include "bindings.hpp"
#include "clusters.hpp"
#include "features.hpp"
#include "gain_tree.hpp"
#include "groups.hpp"

using namespace pybind11::literals;
using namespace pcsimp;

namespace {

template <class T>
auto view(const T* (*data)(const Cloud&), Shape (*shape)(const Cloud&)) {
  return [=](const py::object& self) {
    return Array<T>(shape(self.cast<Cloud&>()), data(self.cast<Cloud&>()), self);
  };
}
Shape per_point(const Cloud& cloud) { return {cloud.size}; }

template <class T>
Array<bool> find_valid(Rows rows, double limit, bool skip_origin) {
  Array<bool> valid(rows.size);
  bool* const out = valid.mutable_data();
  without_gil([&] {
    for (int i = 0; i < rows.size; ++i) {
      const T point[3] = {rows.at<T>(i, 0), rows.at<T>(i, 1), rows.at<T>(i, 2)};
      out[i] = is_valid(point, T(limit), skip_origin);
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
      .def("take",
           [](const Cloud& cloud,
              const py::array_t<int32_t, py::array::c_style | py::array::forcecast>& places) {
             const int32_t *begin = places.data(), *end = begin + places.size();
             require(
                 begin == end || (*begin >= 0 && end[-1] < cloud.size &&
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
  const auto search_with = [=](auto search) {
    return [=](const Cloud& cloud, int stride, int k, float reach, int threads) {
      require(k >= 1 && k <= min(kMostNeighbours, cloud.size) && reach > 0,
              "k or the reach is out of range");
      Array<int32_t> neighbours(Shape{probes_of(cloud, stride), k});
      int32_t* const out = neighbours.mutable_data();
      without_gil([&] { search(cloud, stride, k, reach, out, threads); });
      return neighbours;
    };
  };
  m.def("find_neighbours", search_with(find_neighbours));
  m.def("find_quick_neighbours", search_with(find_quick_neighbours));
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
  m.def("nearest_probes", [=](const Cloud& cloud, int stride, int threads) {
    probes_of(cloud, stride);
    Array<int32_t> probe_of(cloud.size);
    int32_t* const out = probe_of.mutable_data();
    without_gil([&] { nearest_probes(cloud, stride, out, threads); });
    return probe_of;
  });
  m.def("score_curvature", [](const Array<int32_t>& neighbours, const Array<int32_t>& probe_of,
                              const Array<float>& curvature, int threads) {
    const int probes = int(neighbours.shape(0)), k = int(neighbours.shape(1));
    Array<float> z(probes);
    float* const out = z.mutable_data();
    const float* const values = sized(curvature, probes);
    without_gil([&] {
      score_curvature(probes, k, neighbours.data(), probe_of.data(), values, out, threads);
    });
    return z;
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

std::unique_ptr<GainTree> make_gain_tree(const Cloud& cloud, const Array<float>& weights,
                                         const Array<int32_t>& starts, int threads, float thickness,
                                         float tail, float tail_start, float gap) {
  std::vector<Span> roots;
  for (py::ssize_t i = 0; i < starts.size(); ++i) {
    roots.push_back({starts.data()[i], i + 1 < starts.size() ? starts.data()[i + 1] : cloud.size});
    require(roots.back().size() > 0 && roots[0].begin == 0, "the starts must ascend from 0");
  }
  return std::make_unique<GainTree>(cloud, sized(weights, cloud.size), roots,
                                    Gain{thickness, tail, tail_start, gap}, threads);
}

py::tuple choose_points(GainTree& tree, int count, int batch, int steps,
                        const Array<float>& normals, const Array<int32_t>& probe_of, float plane) {
  require(count > 0 && batch >= 1, "the count or the batch is out of range");
  const Choice choice{batch, steps, normals.data(), sized(probe_of, tree.cloud_size()), plane};
  Array<int32_t> kept(count), group_of(tree.cloud_size());
  int32_t* const places = kept.mutable_data();
  int32_t* const groups = group_of.mutable_data();
  without_gil([&] { tree.choose(count, choice, places, groups); });
  return py::make_tuple(kept, group_of);
}

void bind_groups(py::module_& m) {
  m.attr("ABOVE_ANY_GAIN") = kAboveAnyGain;
  m.def("find_groups", &groups_of_clusters, "cloud"_a, "weights"_a, "labels"_a, "quotas"_a,
        "batch"_a, "steps"_a, "threads"_a);
  m.def("first_groups", [](const Cloud& cloud, float voxel, float usual, float most) {
    std::vector<int32_t> starts;
    for (const Span& span : first_groups(cloud, voxel, usual, most)) {
      starts.push_back(span.begin);
    }
    return to_array(starts);
  });
  // The tree borrows the cloud and the weights, so the weights must not be a converted copy.
  py::class_<GainTree>(m, "GainTree", py::module_local())
      .def(py::init(&make_gain_tree), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(), "cloud"_a,
           "weights"_a.noconvert(), "starts"_a, "threads"_a, "thickness"_a, "tail"_a,
           "tail_start"_a, "gap"_a)
      .def("split", &GainTree::split, py::call_guard<py::gil_scoped_release>())
      .def("choose", &choose_points, "count"_a, "batch"_a, "steps"_a, "normals"_a, "probe_of"_a,
           "plane"_a);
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
  bind_codec(m);
}
