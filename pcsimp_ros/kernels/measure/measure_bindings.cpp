// The bindings of the k-d tree and its searches.
#include "common/bindings.hpp"
#include "measure/searches.hpp"

namespace pcsimp {
namespace {

// Up to this size, a squared distance fits in a float32.
constexpr double kLargestCoordinate = 1e18;

template <class T>
std::vector<Site> sites_of(Rows rows, const bool* is_wanted) {
  std::vector<Site> sites;
  sites.reserve(rows.size);
  for (int row = 0; row < rows.size; ++row) {
    if (is_wanted && !is_wanted[row]) {
      continue;
    }
    Site& site = sites.emplace_back();
    site.row = row;
    for (int axis = 0; axis < 3; ++axis) {
      site.xyz[axis] = rows.at<T>(row, axis);
      require(std::abs(site.xyz[axis]) <= kLargestCoordinate, "a point is not valid");
    }
  }
  return sites;
}

std::unique_ptr<PointTree> make_tree(const py::array& xyz, const OptionalArray<bool>& is_wanted) {
  const Rows rows = rows_of(xyz);
  const bool* const wanted = sized(is_wanted, rows.size);
  const auto read = py::isinstance<py::array_t<float>>(xyz) ? sites_of<float> : sites_of<double>;
  return without_gil([&] { return std::make_unique<PointTree>(read(rows, wanted)); });
}

template <int32_t Site::* field>
Array<int64_t> of_each_site(const PointTree& tree) {
  return written<int64_t>({tree.size()}, [&](int64_t* values) {
    for (int place = 0; place < tree.size(); ++place) {
      values[place] = tree.sites()[place].*field;
    }
  });
}

Array<double> offsets_from(const PointTree& tree, const PointTree& others, int threads) {
  require(others.size() > 0, "there are no points to measure from");
  return written<double>({3, tree.size()},
                         [&](double* offsets) { find_offsets(tree, others, offsets, threads); });
}

// Returns each position's distance from the nearest site, and that site's row. They are infinity
// and -1 if no site is nearer than `reach`.
py::tuple nearest(const PointTree& tree, const Array<double>& xyz, double reach) {
  const int count = rows_of(xyz).size;
  Array<double> distances(count);
  double* const out = distances.mutable_data();
  const auto write = [&](int64_t* rows) {
    for (int i = 0; i < count; ++i) {
      Match match{reach * reach};
      tree.improve(xyz.data() + 3 * size_t(i), match);
      rows[i] = match.row;
      out[i] = match.row < 0 ? kInfinity : std::sqrt(match.squared_distance);
    }
  };
  return py::make_tuple(distances, written<int64_t>({count}, write));
}

py::tuple minor_axes(const PointTree& tree, int threads) {
  Array<double> shares(Shape{2, tree.size()});
  double* const out = shares.mutable_data();
  const auto write = [&](double* axes) { find_minor_axes(tree, out, axes, threads); };
  return py::make_tuple(shares, written<double>({2, 3, tree.size()}, write));
}

}  // namespace

void bind_measure(py::module_& module) {
  py::class_<PointTree>(module, "PointTree", py::module_local())
      .def(py::init(&make_tree), py::arg("xyz"), py::arg("is_wanted") = py::none())
      .def("rows", &of_each_site<&Site::row>)
      .def("counts", &of_each_site<&Site::count>)
      .def("offsets_from", &offsets_from)
      .def("nearest", &nearest)
      .def("minor_axes", &minor_axes);
}

}  // namespace pcsimp
