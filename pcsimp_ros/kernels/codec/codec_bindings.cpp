// The bindings of the codec's loops.
#include <numeric>

#include "common/bindings.hpp"
#include "codec/chains.hpp"
#include "codec/first_sequence.hpp"
#include "codec/leaf_examples.hpp"
#include "codec/leaf_search.hpp"
#include "codec/sequence_coder.hpp"

using namespace pybind11::literals;

namespace pcsimp {
namespace {

constexpr int kLeafValues = sizeof(Leaf) / sizeof(int32_t);
// These bound the memory that one tile can ask for.
constexpr int kMostTilePoints = 1 << 24;
constexpr int kMostTileLeaves = 1 << 20;
// Surfaces have few bits that no model foresees, so they keep the first way of coding those.
constexpr Version kOfSurfaces = Version::kFirst;

template <class T>
Array<int32_t> to_rows(const std::vector<T>& items) {
  const Shape shape{py::ssize_t(items.size()), sizeof(T) / sizeof(int32_t)};
  return Array<int32_t>(shape, reinterpret_cast<const int32_t*>(items.data()));
}

void check_tile(py::ssize_t count, const Cell& bits) {
  require(count > 0 && count <= kMostTilePoints, "a tile has too many points, or none");
  for (const int32_t width : bits) {
    require(width >= 0 && width <= kMostAxisBits, "a tile is too wide");
  }
}

LatticeTree tree_of(const Array<int32_t>& points, const Cell& bits) {
  check_tile(points.size() / 3, bits);
  const Cell* const cells = reinterpret_cast<const Cell*>(points.data());
  return without_gil([&] { return LatticeTree(cells, int(points.size() / 3), bits); });
}

// Without `with_positions`, the decoder knows the positions already, and only the values are coded.
py::bytes encode_points(const Array<int32_t>& points, const Cell& bits,
                        const Array<int64_t>& columns, bool with_positions) {
  LatticeTree tree = tree_of(points, bits);
  const size_t count = size_t(points.size() / 3);
  require(columns.ndim() == 2 && size_t(columns.shape(1)) == count, "a column has the wrong size");
  return without_gil([&] {
    Encoder encoder(with_positions ? Version::kSecond : kOfSurfaces);
    Silent silent{kOfSurfaces};
    with_positions ? tree.code_positions(encoder) : tree.code_positions(silent);
    const std::vector<int32_t> rows = tree.rows();
    std::vector<int64_t> values(count);
    for (py::ssize_t column = 0; column < columns.shape(0); ++column) {
      for (size_t i = 0; i < count; ++i) {
        values[i] = columns.data()[column * count + rows[i]];
      }
      tree.code_values(encoder, values.data());
    }
    return encoder.finish();
  });
}

Array<int64_t> decode_columns(const LatticeTree& tree, Decoder& decoder, int count, int columns) {
  Array<int64_t> values(Shape{columns, count});
  int64_t* const out = values.mutable_data();
  without_gil([&] {
    std::fill_n(out, values.size(), 0);
    for (int column = 0; column < columns; ++column) {
      tree.code_values(decoder, out + column * size_t(count));
    }
  });
  return values;
}

py::tuple decode_points(const std::string& bytes, int count, const Cell& bits, int columns,
                        int version) {
  check_tile(count, bits);
  LatticeTree tree(nullptr, count, bits);
  Decoder decoder(bytes, Version(version));
  without_gil([&] { tree.code_positions(decoder); });
  return py::make_tuple(to_rows(tree.positions()), decode_columns(tree, decoder, count, columns));
}

// Returns the points' rows in the order in which their values come, and those values.
py::tuple decode_values(const std::string& bytes, const Array<int32_t>& points, const Cell& bits,
                        int columns) {
  LatticeTree tree = tree_of(points, bits);
  Silent silent{kOfSurfaces};
  without_gil([&] { tree.code_positions(silent); });
  Decoder decoder(bytes, kOfSurfaces);
  const int count = int(points.size() / 3);
  return py::make_tuple(to_array(tree.rows()), decode_columns(tree, decoder, count, columns));
}

Array<int32_t> chain_order(const Array<int64_t>& axes) {
  require(axes.ndim() == 2 && axes.shape(0) == 3, "there must be a row for each axis");
  check_tile(axes.shape(1), {});
  const int count = int(axes.shape(1));
  return written<int32_t>({count},
                          [&](int32_t* rows) { order_in_chains(axes.data(), count, rows); });
}

py::bytes encode_sequence(const Array<int64_t>& streams) {
  require(streams.ndim() == 2 && streams.shape(0) >= 3, "there must be a row for each stream");
  std::vector<int64_t> values(streams.data(), streams.data() + streams.size());
  return without_gil([&] {
    SymbolEncoder encoder(values.size() + size_t(streams.shape(1)));
    code_sequence(encoder, values.data(), int(streams.shape(0)), size_t(streams.shape(1)));
    return encoder.finish();
  });
}

Array<int64_t> decode_sequence(const std::string& bytes, int count, int streams, int version) {
  check_tile(count, {});
  Array<int64_t> values(Shape{streams, count});
  int64_t* const out = values.mutable_data();
  without_gil([&] {
    std::fill_n(out, values.size(), 0);
    if (Version(version) == Version::kFirst) {
      Decoder decoder(bytes, Version::kFirst);
      read_first_sequence(decoder, out, streams, size_t(count));
    } else {
      SymbolDecoder decoder(bytes);
      code_sequence(decoder, out, streams, size_t(count));
    }
  });
  return values;
}

std::vector<Hidden> layer_of(const Array<int8_t>& weights, int rows) {
  std::vector<Hidden> layer(weights.size() ? rows : 0);
  const int8_t* const values = sized(weights, py::ssize_t(layer.size()) * kHiddenUnits);
  for (size_t row = 0; row < layer.size(); ++row) {
    std::copy_n(values + row * kHiddenUnits, kHiddenUnits, layer[row].begin());
  }
  return layer;
}

LeafModel make_leaf_model(const Array<int32_t>& weights, int rate, const LevelSteps& height_steps,
                          const LevelSteps& slope_steps, const Array<int8_t>& inputs,
                          const Array<int8_t>& outputs) {
  const int32_t* const first = sized(weights, kLeafWeights);
  return {{first, first + kLeafWeights},
          rate,
          height_steps,
          slope_steps,
          layer_of(inputs, Features::kAll),
          layer_of(outputs, kNetworkOutputs)};
}

void check_fills(const Fills& fills) {
  for (const int fill : fills) {
    require(fill >= 1 && fill <= kFinestFill, "the fill is out of range");
  }
}

void check_root(int level) {
  require(level >= kHighestLeaf && level <= kHighestRoot, "a tile is too wide");
}

std::vector<Leaf> leaves_of(const Array<int32_t>& rows) {
  require(rows.size() % kLeafValues == 0 && rows.size() / kLeafValues <= kMostTileLeaves,
          "a tile has too many leaves");
  const Leaf* const first = reinterpret_cast<const Leaf*>(rows.data());
  std::vector<Leaf> leaves(first, first + rows.size() / kLeafValues);
  for (const Leaf& leaf : leaves) {
    require(leaf.level >= 0 && leaf.level <= kHighestLeaf && leaf.shape >= 0 &&
                leaf.shape <= kGrid && leaf.density >= 0 && leaf.density < kDensities &&
                leaf.is_in_range(),
            "a leaf is out of range");
    for (const int32_t along : leaf.corner) {
      require(along >= 0 && along < 1 << kHighestRoot, "a leaf lies outside its tile");
    }
  }
  return leaves;
}

template <class Stream>
void write_leaves(Stream& stream, std::vector<Leaf>& leaves, int level, const LeafModel& model) {
  std::sort(leaves.begin(), leaves.end(),
            [](const Leaf& a, const Leaf& b) { return comes_before(a.corner, b.corner); });
  LeafTree tree(model);
  LeafCoder coder(stream, tree, leaves, 0, leaves.size());
  coder.code_cube(tree.root(level));
  require(coder.coded() == leaves.size(), "the leaves overlap");
}

py::bytes encode_leaves(const Array<int32_t>& rows, int level, const LeafModel& model) {
  check_root(level);
  std::vector<Leaf> leaves = leaves_of(rows);
  return without_gil([&] {
    Encoder encoder(kOfSurfaces);
    Model weights = model.start();
    Adaptive<Encoder> stream{encoder, weights};
    write_leaves(stream, leaves, level, model);
    return encoder.finish();
  });
}

Array<int32_t> decode_leaves(const std::string& bytes, int level, const LeafModel& model) {
  check_root(level);
  std::vector<Leaf> leaves;
  without_gil([&] {
    Decoder decoder(bytes, kOfSurfaces);
    Model weights = model.start();
    Adaptive<Decoder> stream{decoder, weights};
    LeafTree tree(model);
    LeafCoder(stream, tree, leaves, 0, kMostTileLeaves).code_cube(tree.root(level));
  });
  return to_rows(leaves);
}

Array<int32_t> leaf_examples(const Array<int32_t>& rows, int level, const LeafModel& model) {
  check_root(level);
  std::vector<Leaf> leaves = leaves_of(rows);
  Examples stream;
  write_leaves(stream, leaves, level, model);
  return to_rows(stream.all);
}

Array<int64_t> leaf_sizes(const Array<int32_t>& rows, const Fills& fills) {
  check_fills(fills);
  std::vector<int64_t> sizes;
  for (const Leaf& leaf : leaves_of(rows)) {
    sizes.push_back(leaf.points(fills));
  }
  return to_array(sizes);
}

Array<int32_t> fill_leaves(const Array<int32_t>& rows, const Fills& fills) {
  const Array<int64_t> sizes = leaf_sizes(rows, fills);
  const int64_t count = std::accumulate(sizes.data(), sizes.data() + sizes.size(), int64_t(0));
  require(count <= kMostTilePoints, "a tile has too many points");
  const std::vector<Leaf> leaves = leaves_of(rows);
  Array<int32_t> points(Shape{count, 3});
  Cell* out = reinterpret_cast<Cell*>(points.mutable_data());
  without_gil([&] {
    for (const Leaf& leaf : leaves) {
      out = fill_leaf(leaf, fills, out);
    }
  });
  return points;
}

std::unique_ptr<SampleTree> make_sample_tree(const Array<float>& samples, int level) {
  check_root(level);
  require(samples.ndim() == 2 && samples.shape(0) > 0 && samples.shape(1) == 6,
          "a sample has six values");
  return without_gil(
      [&] { return std::make_unique<SampleTree>(samples.data(), int(samples.shape(0)), level); });
}

Array<int32_t> search_leaves(const SampleTree& tree, const py::object& given,
                             const LeafModel& model) {
  const auto value = [&](const char* name) { return given.attr(name).cast<float>(); };
  const SearchRules rules{given.attr("fills").cast<Fills>(),
                          value("bit_price"),
                          value("noise"),
                          value("tail_start"),
                          value("tail_length"),
                          value("tail_slope"),
                          value("fill_weight"),
                          value("fill_allowance"),
                          value("fill_tail_start"),
                          value("fill_tail_slope"),
                          value("widest_upright_fill"),
                          value("widest_level_fill")};
  check_fills(rules.fills);
  return to_rows(without_gil([&] { return tree.search(rules, model); }));
}

}  // namespace

void bind_codec(py::module_& module) {
  module.def("encode_points", &encode_points, "points"_a, "bits"_a, "columns"_a,
             "with_positions"_a);
  module.def("decode_points", &decode_points);
  module.def("chain_order", &chain_order);
  module.def("encode_sequence", &encode_sequence);
  module.def("decode_sequence", &decode_sequence);
  module.def("decode_values", &decode_values);
  module.def("encode_leaves", &encode_leaves);
  module.def("decode_leaves", &decode_leaves);
  module.def("leaf_examples", &leaf_examples);
  py::class_<LeafModel>(module, "LeafModel", py::module_local()).def(py::init(&make_leaf_model));
  module.def("leaf_sizes", &leaf_sizes);
  module.def("fill_leaves", &fill_leaves);
  py::class_<SampleTree>(module, "SampleTree", py::module_local())
      .def(py::init(&make_sample_tree))
      .def("search", &search_leaves);
}

}  // namespace pcsimp
