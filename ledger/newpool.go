package ledger

// NewPool is the kind of entry that stands for a pool until it is finished. Its Dataset is the pool's name.
const NewPool SharedKind = "pool"

// PoolDesign is all that is needed to make a pool, or to finish it.
type PoolDesign struct {
	Disk Disk `json:"disk"`
	// Like names the pool that it was modelled on, if any.
	Like       string `json:"like,omitempty"`
	Mountpoint string `json:"mountpoint,omitempty"`
	// Properties are the pool's, and RootProperties its top filesystem's.
	Properties     map[string]string `json:"properties,omitempty"`
	RootProperties map[string]string `json:"root_properties,omitempty"`
	Crypt          *CryptDesign      `json:"crypt,omitempty"`
}

// Disk tells one disk from another. Serial is empty if the host does not know it.
type Disk struct {
	Name    string `json:"name"`
	Product string `json:"product"`
	Serial  string `json:"serial,omitempty"`
	Bytes   uint64 `json:"bytes"`
}

// CryptDesign is a pool's crypt dataset, and holds no secret. Without a KeyFormat it is not encrypted.
type CryptDesign struct {
	Cipher      string `json:"cipher,omitempty"`
	KeyFormat   string `json:"key_format,omitempty"`
	KeyLocation string `json:"key_location,omitempty"`
	// Witness is a dataset whose key comes from the same place, and so shows whether what is there is right.
	Witness    string            `json:"witness,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
}
