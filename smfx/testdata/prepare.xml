<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="prepare">
  <service name="site/early" type="service" version="1">
    <exec_method type="method" name="start" exec=":true" timeout_seconds="60"/>
    <exec_method type="method" name="stop" exec=":true" timeout_seconds="60"/>
    <property_group name="startd" type="framework">
      <propval name="duration" type="astring" value="transient"/>
    </property_group>
    <instance name="default" enabled="true">
      <property_group name="config" type="application">
        <propval name="text" type="astring" value="manifest"/>
      </property_group>
    </instance>
    <instance name="unwanted" enabled="true"/>
  </service>
  <service name="site/stubborn" type="service" version="1">
    <create_default_instance enabled="true"/>
    <exec_method type="method" name="start" exec=":true" timeout_seconds="60"/>
    <exec_method type="method" name="stop" exec="/usr/bin/false" timeout_seconds="60"/>
    <property_group name="startd" type="framework">
      <propval name="duration" type="astring" value="transient"/>
    </property_group>
  </service>
  <service name="site/middle" type="service" version="1">
    <create_default_instance enabled="true"/>
    <dependency name="below" grouping="require_any" restart_on="none" type="service">
      <service_fmri value="svc:/site/contract-absent:default"/>
      <service_fmri value="svc:/site/contract-broken"/>
    </dependency>
    <exec_method type="method" name="start" exec=":true" timeout_seconds="60"/>
    <exec_method type="method" name="stop" exec=":true" timeout_seconds="60"/>
  </service>
  <service name="site/top" type="service" version="1">
    <create_default_instance enabled="true"/>
    <dependency name="below" grouping="require_all" restart_on="none" type="service">
      <service_fmri value="svc:/site/contract:default"/>
      <service_fmri value="svc:/site/middle:default"/>
    </dependency>
    <exec_method type="method" name="start" exec=":true" timeout_seconds="60"/>
    <exec_method type="method" name="stop" exec=":true" timeout_seconds="60"/>
  </service>
</service_bundle>
