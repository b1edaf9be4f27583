package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// AllowingOnly has Mosquitto refuse a subscription that is not within filter.
// Its ACL file accepts every subscription, so this takes its dynamic security plugin.
func AllowingOnly(t testing.TB, filter string) MosquittoOptions {
	t.Helper()
	var found []string
	for _, dir := range []string{"/usr/lib", "/usr/lib64", "/usr/lib/*", "/usr/local/lib", "/opt/homebrew/lib"} {
		paths, _ := filepath.Glob(dir + "/mosquitto_dynamic_security.so")
		found = append(found, paths...)
	}
	if len(found) == 0 {
		Missing(t, "Mosquitto's dynamic security plugin is not installed")
	}
	rules := filepath.Join(t.TempDir(), "rules.json")
	if err := os.WriteFile(rules, fmt.Appendf(nil,
		`{"defaultACLAccess": {"publishClientSend": true, "publishClientReceive": true, "subscribe": false},
		"anonymousGroup": "all", "groups": [{"groupname": "all", "roles": [{"rolename": "reader"}]}],
		"roles": [{"rolename": "reader", "acls": [{"acltype": "subscribePattern", "topic": %q, "allow": true}]}]}`,
		filter), 0o600); err != nil {
		t.Fatal(err)
	}
	return MosquittoOptions{Config: []string{"plugin " + found[0], "plugin_opt_config_file " + rules}}
}
