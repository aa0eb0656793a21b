<?xml version="1.0" encoding="UTF-8"?>
<!--
  A shared-memory segment large enough for whole clouds. The network is left to the usual
  transports, so ROS_LOCALHOST_ONLY and ROS_AUTOMATIC_DISCOVERY_RANGE work as they do without it.
  Name this file in FASTRTPS_DEFAULT_PROFILES_FILE (FASTDDS_DEFAULT_PROFILES_FILE from Kilted on)
  for the driver, and for the node if its outputs are large too. Each such process takes 64 MiB of
  /dev/shm.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_clouds" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
      </userTransports>
      <useBuiltinTransports>true</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
