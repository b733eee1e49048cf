package smfx_test

import (
	"testing"

	"github.com/sledctl/sledctl/internal/names"
	"github.com/sledctl/sledctl/smfx"
)

func templated(t *testing.T) *smfx.Catalog {
	return readCatalog(t, rootWith(t, map[string]string{site + "a.xml": manifest(service("a", `
		<exec_method name="start" type="method" exec="x" timeout_seconds="1"/>
		<property_group name="config" type="application">
			<propval name="address" type="astring" value=""/><propval name="server1" type="host" value="a"/>
		</property_group>
		<template>
			<pg_pattern name="later"><prop_pattern name="size" type="count"/><prop_pattern name="untyped"/></pg_pattern>
			<pg_pattern type="application"><prop_pattern name="debug" type="boolean"/></pg_pattern>
			<pg_pattern name="others" target="delegate"><prop_pattern name="size" type="count"/></pg_pattern>
		</template>`))}))
}

func TestTypesFromTemplatesAndFromSMF(t *testing.T) {
	catalog := templated(t)
	for property, want := range map[names.Property]names.ValueType{
		"later/size": names.Count, "config/debug": names.Boolean, "start/debug": "", "later/untyped": "", "others/size": "",
		"start/use_profile": names.Boolean, "general/single_instance": names.Boolean, "general/restarter": names.FMRIValue,
	} {
		if got, ok := catalog.Type("svc:/a:default", property); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v", property, got, ok)
		}
	}
}

func TestSuggest(t *testing.T) {
	catalog := templated(t)
	for property, want := range map[names.Property]names.Property{
		"config/addess": "config/address", "cnofig/address": "config/address", "config/Address": "config/address",
		"later/untype": "later/untyped", "config/address": "", "config/server2": "", "config/port": "",
	} {
		if got, ok := catalog.Suggest("svc:/a:default", property); got != want || ok != (want != "") {
			t.Errorf("%s: got %q, %v", property, got, ok)
		}
	}
}
