<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<service_bundle type="manifest" name="sledctl:replay">
  <service name="site/sledctl/replay" type="service" version="1">
    <create_default_instance enabled="false"/>
    <single_instance/>

    <!-- /var/run holds the locks and the boot id. -->
    <dependency name="var-run" grouping="require_all" restart_on="none" type="service">
      <service_fmri value="svc:/system/filesystem/minimal"/>
    </dependency>
    <!-- Optional: one disk that fails to mount must not hold back the zones on the others. -->
    <dependency name="filesystems" grouping="optional_all" restart_on="none" type="service">
      <service_fmri value="svc:/system/filesystem/local"/>
    </dependency>
    <!-- So that at shutdown replay ends first, and does not start the zones that this service halts. -->
    <dependency name="zones" grouping="optional_all" restart_on="none" type="service">
      <service_fmri value="svc:/system/zones"/>
    </dependency>

    <exec_method type="method" name="start" exec="/opt/sledctl/libexec/sledctl-method replay --follow" timeout_seconds="0"/>
    <!-- Each zoneadmd is in a process contract of its own, so the zones stay running. -->
    <exec_method type="method" name="stop" exec=":kill" timeout_seconds="60"/>

    <property_group name="startd" type="framework">
      <propval name="duration" type="astring" value="child"/>
      <!-- A zoneadm or zfs that crashes is sledctl's to report. -->
      <propval name="ignore_error" type="astring" value="core,signal"/>
    </property_group>

    <stability value="Evolving"/>
    <template>
      <common_name>
        <loctext xml:lang="C">sledctl: keep the recorded zones running</loctext>
      </common_name>
      <documentation>
        <manpage title="sledctl-replay" section="8" manpath="/opt/sledctl/share/man"/>
      </documentation>
    </template>
  </service>
</service_bundle>
