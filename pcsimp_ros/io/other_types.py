"""What to do about LiDAR message types that pcsimp does not read."""

_REMEDIES = {
    "CustomMsg": (
        "source the workspace of the Livox driver, or set its xfer_format to 0 for PointCloud2"
    ),
    "VelodyneScan": "pass the packets through the driver's velodyne_transform_node, or Nebula",
    "PacketMsg": "pass the packets through the Ouster driver's os_cloud node",
    "UdpFrame": "pass the packets through the Hesai driver",
    "PandarScan": "pass the packets through the Hesai driver, or Nebula",
    "NebulaPackets": "pass the packets through the Nebula driver",
    "RslidarPacket": "pass the packets through the RoboSense driver, rslidar_sdk",
    "PointCloud": "convert it to PointCloud2, as sensor_msgs' convertPointCloudToPointCloud2 does",
    "CompressedPointCloud2": "decompress it with point_cloud_transport's republish node",
    "Image": "if it is a depth image, turn it into a cloud with depth_image_proc",
}
"""The likeliest to be a LiDAR's come first."""


def remedy_for(*msgtypes: str) -> str | None:
    """Returns how to get a PointCloud2 from the most promising of these types, if one is known."""
    names = {msgtype.rpartition("/")[2] for msgtype in msgtypes}
    return next((remedy for name, remedy in _REMEDIES.items() if name in names), None)
