// What the Python bindings share. Each binding checks shapes, allocates results and releases the
// interpreter lock around its loop. `__init__.pyi` gives their types.
#pragma once
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>

#include "simplify/cloud.hpp"

namespace py = pybind11;

namespace pcsimp {

template <class T>
using Array = py::array_t<T, py::array::c_style>;
template <class T>
using OptionalArray = std::optional<Array<T>>;
using Shape = std::vector<py::ssize_t>;

inline void require(bool holds, const char* message) {
  if (!holds) {
    throw std::invalid_argument(message);
  }
}

// Returns the array's values, after checking that there are `size` of them.
template <class T>
const T* sized(const Array<T>& array, py::ssize_t size) {
  require(array.size() == size, "an array has the wrong size");
  return array.data();
}

template <class T>
const T* sized(const OptionalArray<T>& array, py::ssize_t size) {
  return array ? sized(*array, size) : nullptr;
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(py::ssize_t(values.size()), values.data());
}

constexpr py::ssize_t kMostRows = 1 << 30;

// Returns the values of the array that is this attribute of `owner`, for the loop to fill.
template <class T>
T* writable(py::handle owner, const char* name, py::ssize_t size) {
  const py::object value = owner.attr(name);
  require(py::isinstance<Array<T>>(value), "an output array has the wrong type");
  sized(value.cast<Array<T>>(), size);
  return value.cast<Array<T>>().mutable_data();
}

inline Rows rows_of(const py::array& xyz) {
  require(xyz.ndim() == 2 && xyz.shape(1) == 3 && xyz.shape(0) <= kMostRows,
          "xyz must have the shape (N, 3)");
  require(py::isinstance<py::array_t<float>>(xyz) || py::isinstance<py::array_t<double>>(xyz),
          "xyz must be float32 or float64");
  return {static_cast<const char*>(xyz.data()), int(xyz.shape(0)), xyz.strides(0), xyz.strides(1)};
}

// Runs `work` while other Python threads run. It must not create or destroy a Python object.
template <class Work>
auto without_gil(Work work) {
  const py::gil_scoped_release released;
  return work();
}

// Returns a new array, which write(values) fills in while other Python threads run.
template <class T, class Write>
Array<T> written(Shape shape, Write write) {
  Array<T> array(std::move(shape));
  T* const values = array.mutable_data();
  without_gil([&] { write(values); });
  return array;
}

void bind_map(py::module_& module);
void bind_measure(py::module_& module);
void bind_codec(py::module_& module);

}  // namespace pcsimp
