// The bindings of the map's loops.
#include "common/bindings.hpp"
#include "map/cells.hpp"
#include "common/parallel.hpp"
#include "map/copy_rows.hpp"
#include "map/plane_sums.hpp"
#include "map/votes.hpp"

using namespace pybind11::literals;

namespace pcsimp {
namespace {

// These limits, in radians, bound an image's memory and keep a window within one turn.
constexpr float kFinestPixel = 1e-3f;
constexpr float kCoarsestPixel = 0.5f;

std::unique_ptr<CellSet> make_cell_set(double side, double coarseness, size_t capacity) {
  require(side > 0 && coarseness >= 0 && coarseness < CellSet::kCoarsest &&
              capacity <= CellSet::kMostCells,
          "the grid is out of range");
  return without_gil([&] { return std::make_unique<CellSet>(side, coarseness, capacity); });
}

py::object visit_cells(CellSet& cells, const Array<double>& xyz, bool claim) {
  Array<int32_t> numbers(xyz.size() / 3);
  int32_t* const out = numbers.mutable_data();
  const size_t count = size_t(numbers.size());
  const size_t done = without_gil([&] { return cells.visit(xyz.data(), count, claim, out); });
  return numbers[py::slice(0, py::ssize_t(done), 1)];
}

Array<int32_t> tally_hits(const Array<int32_t>& numbers, const OptionalArray<float>& hits,
                          Array<float> totals, size_t known) {
  const float* const each = sized(hits, numbers.size());
  float* const out = totals.mutable_data();
  return to_array(without_gil([&] {
    return tally(numbers.data(), each, size_t(numbers.size()), out, size_t(totals.size()), known);
  }));
}

void copy_array_rows(py::array source, const Array<int64_t>& rows, py::array out) {
  require(source.ndim() == out.ndim() && (out.ndim() == 1 || out.ndim() == 2) &&
              source.dtype().equal(out.dtype()) && !out.dtype().attr("hasobject").cast<bool>(),
          "the arrays must be columns or tables of one plain type");
  const bool is_table = out.ndim() == 2;
  require(out.shape(0) == rows.size() && (!is_table || out.shape(1) == source.shape(1)) &&
              (out.flags() & py::array::c_style),
          "the output must be packed, and have the shape of the chosen rows");
  if (is_table && source.strides(1) != source.itemsize()) {
    source = source.attr("copy")();
  }
  const ByteRows from{static_cast<const char*>(source.data()), size_t(source.shape(0)),
                      source.strides(0), size_t(out.itemsize() * (is_table ? out.shape(1) : 1))};
  char* const to = static_cast<char*>(out.mutable_data());
  without_gil([&] { copy_rows(from, rows.data(), size_t(rows.size()), to); });
}

// Sums over the points that have a plane. `nearest` gives each one's row, or a negative number.
py::tuple sum_planes(const Array<double>& xyz, const Array<int64_t>& nearest,
                     const Array<double>& points, const Array<float>& normals,
                     const Array<float>& trust, const Array<double>& centre, double scale) {
  const Planes planes{sized(points, 3 * trust.size()), sized(normals, 3 * trust.size()),
                      trust.data()};
  const double* const moved = sized(xyz, 3 * nearest.size());
  const double* const pivot = sized(centre, 3);
  PlaneSums sums;
  for (py::ssize_t i = 0; i < nearest.size(); ++i) {
    const int64_t row = nearest.data()[i];
    require(row < trust.size(), "a number names no plane");
    if (row >= 0) {
      sums.add(moved + 3 * i, planes, row, pivot, scale);
    }
  }
  return py::make_tuple(sums.matches, sums.squared_arms, sums.trust, sums.closeness, sums.weight,
                        Array<double>(Shape{kMotions, kMotions}, &sums.hessian[0][0]),
                        Array<double>(kMotions, sums.gradient));
}

const Matrix* matrices_of(const Array<double>& matrices) {
  require(matrices.size() > 0 && matrices.size() % 12 == 0, "a transform is a 3 by 4 matrix");
  return reinterpret_cast<const Matrix*>(matrices.data());
}

// Moves each row by the matrix at its place. A place between two matrices blends them.
template <class T>
void move_rows(Rows rows, const Matrix* matrices, int last, const float* places, double* out) {
  for (int i = 0; i < rows.size; ++i) {
    const double point[3] = {rows.at<T>(i, 0), rows.at<T>(i, 1), rows.at<T>(i, 2)};
    const float place = places && places[i] > 0 ? min(places[i], float(last)) : 0;
    const int before = int(place);
    const double share = place - float(before);
    for (int axis = 0; axis < 3; ++axis) {
      const auto moved_by = [&](const Matrix& matrix) {
        const double* const row = matrix.rows[axis];
        return row[0] * point[0] + row[1] * point[1] + row[2] * point[2] + row[3];
      };
      double value = moved_by(matrices[before]);
      if (share > 0) {
        value += share * (moved_by(matrices[before + 1]) - value);
      }
      out[3 * size_t(i) + axis] = value;
    }
  }
}

Array<double> move_points(const py::array& xyz, const Array<double>& matrices,
                          const OptionalArray<float>& places) {
  const Rows rows = rows_of(xyz);
  const auto move = py::isinstance<py::array_t<float>>(xyz) ? move_rows<float> : move_rows<double>;
  const Matrix* const all = matrices_of(matrices);
  const int last = int(matrices.size() / 12) - 1;
  const float* const each = sized(places, rows.size);
  Array<double> moved(Shape{rows.size, 3});
  double* const out = moved.mutable_data();
  without_gil([&] { move(rows, all, last, each, out); });
  return moved;
}

std::unique_ptr<RangeImage> make_image(const Array<double>& xyz,
                                       const Array<double>& sensor_from_map, float pixel,
                                       bool is_planar) {
  require(xyz.size() >= 3 && pixel >= kFinestPixel && pixel <= kCoarsestPixel,
          "the image is empty, or its pixels are out of range");
  const Matrix& matrix = *matrices_of(sensor_from_map);
  return without_gil([&] {
    return std::make_unique<RangeImage>(xyz.data(), int(xyz.size() / 3), matrix, pixel, is_planar);
  });
}

VoteRules rules_of(const py::object& rules) {
  const auto value = [&](const char* name) { return rules.attr(name).cast<float>(); };
  return {value("margin"),           value("margin_by_range"), value("surface_tolerance"),
          value("farthest_miss"),    value("same_ray"),        value("thin_object"),
          value("plane_tolerance"),  value("seen_weight"),     value("thin_weight"),
          value("no_return_weight"), value("lowest_score"),    value("lowest_if_thin"),
          value("highest_score"),    value("surely_there"),    int(value("farthest_row")),
          int(value("thin_age"))};
}

// An image, the transform into its sensor's frame, and the numbers of its anchor and sensor.
using View = std::tuple<const RangeImage*, Array<double>, int, int>;

// Has each view vote in turn. `spans` holds pairs of a first and an end row, and none may overlap.
py::tuple vote(const std::vector<View>& views, const py::object& points,
               const Array<double>& corrections, const Array<int64_t>& spans,
               const py::object& given_rules, int threads) {
  const py::ssize_t size = py::len(points.attr("xyz"));
  const Ballot ballot{writable<double>(points, "xyz", 3 * size),
                      writable<int32_t>(points, "anchors", size),
                      matrices_of(corrections),
                      writable<uint8_t>(points, "sensors", size),
                      writable<float>(points, "scores", size),
                      writable<int32_t>(points, "witnesses", size)};
  const VoteRules rules = rules_of(given_rules);
  std::vector<Viewpoint> viewpoints;
  for (const auto& [image, sensor_from_map, anchor, sensor] : views) {
    require(image != nullptr, "a view has no image");
    viewpoints.push_back({*matrices_of(sensor_from_map), anchor, sensor});
  }
  const int64_t* const ends = spans.data();
  std::vector<VoteCount> counts(size_t(spans.size() / 2));
  long rows = 0;
  for (size_t span = 0; span < counts.size(); ++span) {
    require(ends[2 * span] >= 0 && ends[2 * span + 1] <= size, "a span lies outside the points");
    rows += ends[2 * span + 1] - ends[2 * span];
  }
  without_gil([&] {
    for_tasks(int(counts.size()), threads_for(rows * long(views.size()), threads), [&](int span) {
      for (size_t view = 0; view < views.size(); ++view) {
        const RangeImage& image = *std::get<0>(views[view]);
        const int begin = int(ends[2 * span]), end = int(ends[2 * span + 1]);
        counts[span] += vote_on(ballot, begin, end, image, viewpoints[view], rules);
      }
    });
  });
  VoteCount total;
  for (const VoteCount& count : counts) {
    total += count;
  }
  return py::make_tuple(total.seen, total.seen_through);
}

// Counts, for each cell of a grid, the rays that pass through it. A ray is four numbers, in cells:
// where it starts and where it ends. Its last `short_by` cells are left out.
Array<int32_t> trace_rays(const Array<float>& rays, int width, int height, float short_by) {
  require(rays.size() % 4 == 0 && width > 0 && height > 0, "the rays or the grid are malformed");
  Array<int32_t> passes(Shape{height, width});
  int32_t* const out = passes.mutable_data();
  without_gil([&] {
    std::fill_n(out, passes.size(), 0);
    for (const float* ray = rays.data(); ray < rays.data() + rays.size(); ray += 4) {
      const float across = ray[2] - ray[0];
      const float up = ray[3] - ray[1];
      const float steps = max(std::abs(across), std::abs(up));
      for (float step = 0.5f; step < min(steps - short_by, float(max(width, height))); ++step) {
        const float x = ray[0] + across / steps * step;
        const float y = ray[1] + up / steps * step;
        if (x >= 0 && x < float(width) && y >= 0 && y < float(height)) {
          ++out[size_t(y) * width + size_t(x)];
        }
      }
    }
  });
  return passes;
}

}  // namespace

void bind_map(py::module_& module) {
  py::class_<CellSet>(module, "CellSet", py::module_local())
      .def(py::init(&make_cell_set))
      .def("visit", &visit_cells, "xyz"_a, "claim"_a);
  py::class_<RangeImage>(module, "RangeImage", py::module_local()).def(py::init(&make_image));
  module.def("vote", &vote);
  module.def("copy_rows", &copy_array_rows, "source"_a, "rows"_a, "out"_a.noconvert());
  module.def("sum_planes", &sum_planes);
  module.def("trace_rays", &trace_rays);
  module.def("move_points", &move_points);
  module.def("tally", &tally_hits, "numbers"_a, "hits"_a, "totals"_a.noconvert(), "known"_a);
}

}  // namespace pcsimp
