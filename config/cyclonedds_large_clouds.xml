<?xml version="1.0" encoding="UTF-8"?>
<!--
  A receive buffer large enough for whole clouds. It names no interface, peer or multicast setting,
  so ROS_LOCALHOST_ONLY and ROS_AUTOMATIC_DISCOVERY_RANGE work as they do without it.
  Name this file in CYCLONEDDS_URI for the node, and for whatever reads large clouds from it. If you
  have a file there already, add this one after a comma.
  Linux grants no more than net.core.rmem_max, which is often only 208 kB. Raise it with
      sudo sysctl -w net.core.rmem_max=67108864
-->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <Internal>
      <SocketReceiveBufferSize max="64MiB"/>
    </Internal>
  </Domain>
</CycloneDDS>
