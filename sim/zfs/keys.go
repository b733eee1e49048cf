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

// keyRoot is the dataset whose key d needs, or nil if d is not encrypted.
func (p *pool) keyRoot(d *dataset) *dataset { return p.byName[d.head().fixed["encryptionroot"]] }

func (p *pool) keyMissing(d *dataset) bool {
	root := p.keyRoot(d)
	return root != nil && root.loadedKey == ""
}

// readKey returns a digest of the key at location. Nothing is encrypted with it.
func (s sandbox) readKey(location, format string, stdin io.Reader) (string, error) {
	source := cmp.Or[io.Reader](stdin, strings.NewReader(""))
	if path, ok := strings.CutPrefix(location, "file://"); ok {
		file, err := os.Open(s.under(path))
		if err != nil {
			return "", fail("Failed to open key material file")
		}
		defer file.Close()
		source = file
	} else if strings.Contains(location, ":") {
		return "", fail("URI scheme is not supported")
	} else if location != "prompt" {
		return "", fail("Invalid keylocation")
	}
	key := keyMaterial(source, format)
	if why := keyFault(key, format); why != "" {
		return "", fail("%s", why)
	}
	if format == "hex" {
		key = bytes.ToLower(key)
	}
	digest := fnv.New64a()
	_, _ = digest.Write(key)
	return strconv.FormatUint(digest.Sum64(), 16), nil
}

const rawKeyLength, shortestPassphrase, longestPassphrase = 32, 8, 512

// keyMaterial reads a line, or a raw key and one byte more. It leaves the rest for the next key.
func keyMaterial(source io.Reader, format string) (key []byte) {
	for next := make([]byte, 1); len(key) <= longestPassphrase && (format != "raw" || len(key) <= rawKeyLength); key = append(key, next[0]) {
		if _, err := io.ReadFull(source, next); err != nil || format != "raw" && next[0] == '\n' {
			break
		}
	}
	return key
}

// keyFault says what is wrong with a key's form, or "".
func keyFault(key []byte, format string) string {
	noun, length := "Raw", rawKeyLength
	if format == "hex" {
		noun, length = "Hex", 2*rawKeyLength
	}
	switch passphrase := format == "passphrase"; {
	case passphrase && len(key) < shortestPassphrase:
		return fmt.Sprintf("Passphrase too short (min %d).", shortestPassphrase)
	case passphrase && len(key) > longestPassphrase:
		return fmt.Sprintf("Passphrase too long (max %d).", longestPassphrase)
	case passphrase:
	case len(key) < length:
		return fmt.Sprintf("%s key too short (expected %d).", noun, length)
	case len(key) > length:
		return fmt.Sprintf("%s key too long (expected %d).", noun, length)
	case format == "hex" && len(bytes.Trim(key, "0123456789abcdefABCDEF")) > 0:
		return "Invalid hex character detected."
	}
	return ""
}

// setUpEncryption finishes a new dataset, which already has its parent's
// encryption and the given settings. A key format makes it an encryption root.
func (p *pool) setUpEncryption(d *dataset, settings values, stdin io.Reader) (err error) {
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
		d.key, err = p.box.readKey(d.local["keylocation"], format, stdin)
		d.loadedKey = d.key
	case d.fixed["encryptionroot"] == "" || settings["keylocation"] != "":
		return fail("Keyformat required for new encryption root.")
	}
	return err
}

// changeKeys applies change to the named encryption roots or, with -r or -a, to each
// below them whose key is loaded, or not, as given.
func (m *model) changeKeys(r *request, verb string, loaded bool, change func(*pool, *dataset) error) error {
	recursive, testing := r.options.Has('r') || r.options.Has('a'), r.options.Has('n')
	switch location := r.options.Value('L'); {
	case r.options.Has('a') == (len(r.names) > 0):
		return r.usage("Give either a dataset argument or the -a option")
	case recursive && location != "" && location != "prompt":
		return r.usage("alternate keylocation may only be 'prompt' with -r or -a")
	case r.options.Has('a'):
		if err := m.defaultToAllPools(r); err != nil {
			return err
		}
	}
	var tried int
	var failures []error
	err := r.each(func(name string) error {
		return m.withFilesystem(name, func(p *pool, top *dataset) error {
			for _, d := range p.family(top, recursive) {
				var err error
				switch root, needless := p.keyRoot(d), p.keyMissing(d) == loaded; {
				case recursive && (root != d || needless):
					continue
				case root == nil:
					err = fail("'%s' is not encrypted.", d.name)
				case root != d:
					err = fail("Keys must be %sed for encryption root of '%s' (%s).", verb, d.name, root.name)
				case needless && !testing:
					err = fail("Key already %sed for '%s'.", verb, d.name)
				default:
					err = change(p, d)
				}
				if tried++; err != nil {
					failures = append(failures, tool.Exitf(keyFailure, "Key %s error: %s", verb, err))
				}
			}
			if testing {
				return nil
			}
			return errors.Join(p.save(), p.linkVolumes())
		})
	})
	if testing {
		r.Printf("%d / %d key(s) successfully verified\n", tried-len(failures), tried)
	} else if recursive && tried > 0 {
		r.Printf("%d / %d key(s) successfully %sed\n", tried-len(failures), tried, verb)
	}
	return errors.Join(append(failures, err)...)
}

func (m *model) loadKey(r *request) error {
	return m.changeKeys(r, "load", false, func(p *pool, d *dataset) error { return p.loadKey(d, r.options.Value('L'), r.Stdin) })
}

func (p *pool) loadKey(d *dataset, location string, stdin io.Reader) error {
	key, err := p.box.readKey(cmp.Or(location, d.local["keylocation"]), d.fixed["keyformat"], stdin)
	if err != nil {
		return err
	}
	if key != d.key {
		return fail("Incorrect key provided for '%s'.", d.name)
	}
	d.loadedKey = key
	return nil
}

// loadKeyToMount is the -l of `zfs mount`.
func (p *pool) loadKeyToMount(d *dataset, stdin io.Reader) error {
	if p.mountFault(d) != keyNotLoaded {
		return nil
	}
	if err := p.loadKey(p.keyRoot(d), "", stdin); err != nil {
		return fail("Key load error: %s", err)
	}
	return errors.Join(p.save(), p.linkVolumes())
}

// loadKeys loads each key in the pool from its own location.
func (p *pool) loadKeys(stdin io.Reader) error {
	var errs []error
	for _, d := range p.filter(func(d *dataset) bool { return d.key != d.loadedKey }) {
		if err := p.loadKey(d, "", stdin); err != nil {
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
