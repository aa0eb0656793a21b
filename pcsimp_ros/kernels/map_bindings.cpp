// The bindings of the map's loops.
#include "bindings.hpp"
#include "cells.hpp"

using namespace pybind11::literals;

namespace pcsimp {
namespace {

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

}  // namespace

void bind_map(py::module_& module) {
  py::class_<CellSet>(module, "CellSet", py::module_local())
      .def(py::init(&make_cell_set))
      .def("visit", &visit_cells, "xyz"_a, "claim"_a);
  module.def("tally", &tally_hits, "numbers"_a, "hits"_a, "totals"_a.noconvert(), "known"_a);
}

}  // namespace pcsimp
