<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="demo">
  <service name="site/demo" type="service" version="1">
    <create_default_instance enabled="true"/>
    <dependency name="multi_user" grouping="require_all" restart_on="none" type="service">
      <service_fmri value="svc:/milestone/multi-user:default"/>
    </dependency>
    <exec_method type="method" name="start" exec="/opt/demo/bin/demo --port %{config/port}" timeout_seconds="0"/>
    <exec_method type="method" name="stop" exec=":kill" timeout_seconds="0"/>
    <property_group name="startd" type="framework">
      <propval name="duration" type="astring" value="child"/>
    </property_group>
    <property_group name="config" type="application">
      <propval name="role" type="astring" value="unknown"/>
      <propval name="datalink" type="astring" value="unknown"/>
      <propval name="dataset" type="astring" value="unknown"/>
      <propval name="listen_addr" type="astring" value="unknown"/>
      <propval name="port" type="count" value="0"/>
    </property_group>
    <stability value="Unstable"/>
  </service>
</service_bundle>
