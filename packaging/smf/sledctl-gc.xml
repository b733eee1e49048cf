<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="sledctl:gc">
  <service name="site/sledctl/gc" type="service" version="1">
    <create_default_instance enabled="false"/>
    <single_instance/>

    <!-- /var/run holds the locks and the boot id. -->
    <dependency name="var-run" grouping="require_all" restart_on="none" type="service">
      <service_fmri value="svc:/system/filesystem/minimal"/>
    </dependency>
    <dependency name="replay" grouping="optional_all" restart_on="none" type="service">
      <service_fmri value="svc:/site/sledctl/replay"/>
    </dependency>

    <!-- illumos has no periodic services, so sledctl keeps the time. -->
    <exec_method type="method" name="start" exec="/opt/sledctl/libexec/sledctl-method gc --quiet --every %{config/interval}" timeout_seconds="0"/>
    <exec_method type="method" name="stop" exec=":kill" timeout_seconds="60"/>

    <property_group name="startd" type="framework">
      <propval name="duration" type="astring" value="child"/>
      <propval name="ignore_error" type="astring" value="core,signal"/>
    </property_group>
    <property_group name="config" type="application">
      <propval name="interval" type="astring" value="15m"/>
    </property_group>

    <stability value="Evolving"/>
    <template>
      <common_name>
        <loctext xml:lang="C">sledctl: finish pending cleanup</loctext>
      </common_name>
      <documentation>
        <manpage title="sledctl-gc" section="8" manpath="/opt/sledctl/share/man"/>
      </documentation>
    </template>
  </service>
</service_bundle>
