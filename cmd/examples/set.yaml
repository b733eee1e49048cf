# One zone on each of a sled's U.2s, changed one at a time.
name: store${index}
each_pool: "oxp_*"
rollout: 1
brand: omicron1
images: [/opt/oxide/store.tar.gz]
data:
  - {name: regions, mount: /data}
services:
  - fmri: site/store
    properties:
      config/dataset: ${data.regions}
