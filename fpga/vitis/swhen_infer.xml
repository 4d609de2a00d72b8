<?xml version="1.0" encoding="UTF-8"?>
<root versionMajor="1" versionMinor="6">
  <kernel name="swhen_infer" language="ip_c" vlnv="swhen:kernel:swhen_infer:1.0" attributes=""
          preferredWorkGroupSizeMultiple="0" workGroupSize="1" interrupt="true" hwControlProtocol="ap_ctrl_hs">
    <ports>
      <port name="s_axi_control" mode="slave" range="0x1000" dataWidth="32" portType="addressable" base="0x0"/>
      <port name="m_axi_gmem" mode="master" range="0xFFFFFFFFFFFFFFFF" dataWidth="64" portType="addressable" base="0x0"/>
    </ports>
    <args>
      <arg name="commands" id="0" port="m_axi_gmem" addressQualifier="1" offset="0x10" size="0x8" hostOffset="0x0" hostSize="0x8" type="void*"/>
      <arg name="replies" id="1" port="m_axi_gmem" addressQualifier="1" offset="0x18" size="0x8" hostOffset="0x0" hostSize="0x8" type="void*"/>
      <arg name="command_words" id="2" port="s_axi_control" addressQualifier="0" offset="0x20" size="0x4" hostOffset="0x0" hostSize="0x4" type="unsigned int"/>
      <arg name="reply_words" id="3" port="s_axi_control" addressQualifier="0" offset="0x28" size="0x4" hostOffset="0x0" hostSize="0x4" type="unsigned int"/>
    </args>
  </kernel>
</root>
