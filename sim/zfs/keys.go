package zfs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sledctl/sledctl/sim/tool"
)

// keyFailure is the exit code of load-key and unload-key, which return -1.
const keyFailure = 255

// sandboxKey is the raw key of every `crypt` dataset. It protects nothing.
const sandboxKey = "sledsim-sledsim-sledsim-sledsim-"

func (s sandbox) keyPath() string { return s.path("crypt.key") }

// keyRoot is the dataset whose key d needs, or nil if d is not encrypted.
func (p *pool) keyRoot(d *dataset) *dataset { return p.byName[d.head().fixed["encryptionroot"]] }

func (p *pool) keyMissing(d *dataset) bool {
	root := p.keyRoot(d)
	return root != nil && root.loadedKey == ""
}

// readKey returns a digest of the key at location. Nothing is encrypted with it.
func readKey(location, format string, stdin io.Reader) (string, error) {
	const rawLength, shortestPassphrase = 32, 8
	var key []byte
	var err error
	if path, ok := strings.CutPrefix(location, "file://"); ok {
		key, err = os.ReadFile(path)
	} else if stdin != nil {
		key, err = io.ReadAll(stdin)
	}
	if format != "raw" {
		key = bytes.TrimSuffix(key, []byte("\n"))
	}
	switch {
	case err != nil:
		return "", fail("Failed to open key material file")
	case format == "raw" && len(key) < rawLength:
		return "", fail("Raw key too short (expected %d).", rawLength)
	case format == "raw" && len(key) > rawLength:
		return "", fail("Raw key too long (expected %d).", rawLength)
	case len(key) < shortestPassphrase:
		return "", fail("Passphrase too short (min %d).", shortestPassphrase)
	}
	digest := fnv.New64a()
	_, _ = digest.Write(key)
	return strconv.FormatUint(digest.Sum64(), 16), nil
}

// setUpEncryption finishes a new dataset, which already has its parent's
// encryption and the given settings. A key format makes it an encryption root.
func (d *dataset) setUpEncryption(settings values, stdin io.Reader) (err error) {
	format := cmp.Or(settings["keyformat"], "none")
	switch {
	case cmp.Or(d.fixed["encryption"], "off") == "off":
		if format != "none" || settings["keylocation"] != "" {
			return fail("Encryption must be turned on to set encryption properties.")
		}
		delete(d.fixed, "encryption")
		delete(d.fixed, "encryptionroot")
		delete(d.fixed, "keyformat")
	case format != "none":
		d.fixed.set("encryptionroot", d.name)
		d.local.set("keylocation", cmp.Or(settings["keylocation"], "prompt"))
		d.key, err = readKey(d.local["keylocation"], format, stdin)
		d.loadedKey = d.key
	case d.fixed["encryptionroot"] == "" || settings["keylocation"] != "":
		return fail("Keyformat required for new encryption root.")
	}
	return err
}

// changeKeys applies change to the named encryption root or, with -r, to each
// below it whose key is loaded, or not, as given.
func (m *model) changeKeys(r *request, verb string, loaded bool, change func(*pool, *dataset) error) error {
	return m.withFilesystem(r.names[0], func(p *pool, top *dataset) error {
		var errs []error
		for _, d := range p.family(top, r.options.Has('r')) {
			var err error
			switch root := p.keyRoot(d); {
			case r.options.Has('r') && (root != d || p.keyMissing(d) == loaded):
			case root == nil:
				err = fail("'%s' is not encrypted.", d.name)
			case root != d:
				err = fail("Keys must be %sed for encryption root of '%s' (%s).", verb, d.name, root.name)
			case p.keyMissing(d) == loaded:
				err = fail("Key already %sed for '%s'.", verb, d.name)
			default:
				err = change(p, d)
			}
			if err != nil {
				errs = append(errs, tool.Exitf(keyFailure, "Key %s error: %s", verb, err))
			}
		}
		return errors.Join(append(errs, p.save(), p.linkVolumes())...)
	})
}

func (m *model) loadKey(r *request) error {
	return m.changeKeys(r, "load", false, func(_ *pool, d *dataset) error { return d.loadKey(r.options.Value('L'), r.Stdin) })
}

func (d *dataset) loadKey(location string, stdin io.Reader) error {
	key, err := readKey(cmp.Or(location, d.local["keylocation"]), d.fixed["keyformat"], stdin)
	if err != nil {
		return err
	}
	if key != d.key {
		return fail("Incorrect key provided for '%s'.", d.name)
	}
	d.loadedKey = key
	return nil
}

// loadKeys loads each key in the pool from its own location.
func (p *pool) loadKeys(stdin io.Reader) error {
	var errs []error
	for _, d := range p.filter(func(d *dataset) bool { return d.key != d.loadedKey }) {
		if err := d.loadKey("", stdin); err != nil {
			errs = append(errs, fmt.Errorf("key of %s: %w", d.name, err))
		}
	}
	return errors.Join(append(errs, p.save())...)
}

func (m *model) unloadKey(r *request) error {
	return m.changeKeys(r, "unload", true, func(p *pool, root *dataset) error {
		if slices.ContainsFunc(p.datasets, func(d *dataset) bool { return p.keyRoot(d) == root && p.mounted(d) }) {
			return fail("'%s' is busy.", root.name)
		}
		root.loadedKey = ""
		return nil
	})
}
