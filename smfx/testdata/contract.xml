<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="contract">
  <service name="site/contract" type="service" version="1">
    <create_default_instance enabled="true"/>
    <dependency name="import" grouping="require_all" restart_on="none" type="service">
      <service_fmri value="svc:/system/manifest-import:default"/>
    </dependency>
    <exec_method type="method" name="start" exec=":true" timeout_seconds="60"/>
    <exec_method type="method" name="stop" exec=":true" timeout_seconds="60"/>
    <property_group name="startd" type="framework">
      <propval name="duration" type="astring" value="transient"/>
    </property_group>
    <property_group name="config" type="application">
      <propval name="text" type="astring" value="unknown"/>
      <propval name="port" type="count" value="1"/>
    </property_group>
    <property_group name="tuning" type="com.example,knobs">
      <propval name="inherited" type="astring" value="from the service"/>
    </property_group>
  </service>
  <service name="site/contract-broken" type="service" version="1">
    <create_default_instance enabled="false"/>
    <exec_method type="method" name="start" exec="/usr/bin/false" timeout_seconds="60"/>
    <exec_method type="method" name="stop" exec=":true" timeout_seconds="60"/>
    <property_group name="startd" type="framework">
      <propval name="duration" type="astring" value="transient"/>
    </property_group>
  </service>
</service_bundle>
