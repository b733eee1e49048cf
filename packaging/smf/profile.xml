<?xml version="1.0"?>
<!DOCTYPE service_bundle SYSTEM "/usr/share/lib/xml/dtd/service_bundle.dtd.1">
<!-- Enables both services. In a ramdisk image, make it /etc/svc/profile/site.xml or merge it into that. -->
<service_bundle type="profile" name="sledctl">
  <service name="site/sledctl/replay" type="service" version="1">
    <instance name="default" enabled="true"/>
  </service>
  <service name="site/sledctl/gc" type="service" version="1">
    <instance name="default" enabled="true"/>
  </service>
</service_bundle>
