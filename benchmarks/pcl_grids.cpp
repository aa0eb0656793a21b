// PCL's voxel grid in its two forms, behind C functions that pcl_grids.py calls.
#include <pcl/conversions.h>
#include <pcl/filters/voxel_grid.h>
#include <pcl/point_types.h>

namespace {

// One cloud, in the type that each form takes.
struct Input {
  pcl::PointCloud<pcl::PointXYZI>::Ptr typed{new pcl::PointCloud<pcl::PointXYZI>};
  pcl::PCLPointCloud2::Ptr message{new pcl::PCLPointCloud2};
};

// Returns how many points the grid keeps.
template <class Point, class Cloud>
int filter(const std::shared_ptr<Cloud>& cloud, float size) {
  pcl::VoxelGrid<Point> grid;
  grid.setInputCloud(cloud);
  grid.setLeafSize(size, size, size);
  Cloud kept;
  grid.filter(kept);
  return int(kept.width * kept.height);
}

}  // namespace

extern "C" {

// Takes packed rows of finite coordinates.
Input* make_input(const float* xyz, int count) {
  Input* const input = new Input;
  for (const float* row = xyz; row < xyz + 3 * size_t(count); row += 3) {
    input->typed->push_back(pcl::PointXYZI(row[0], row[1], row[2]));
  }
  pcl::toPCLPointCloud2(*input->typed, *input->message);
  return input;
}

void free_input(Input* input) { delete input; }

int filter_typed(const Input* input, float size) {
  return filter<pcl::PointXYZI>(input->typed, size);
}

int filter_message(const Input* input, float size) {
  return filter<pcl::PCLPointCloud2>(input->message, size);
}
}
