//! The model file: named arrays as safetensors, with a format version.
//!
//! A release ignores arrays and JSON fields that it does not know, so additions need no new version.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use bytemuck::{cast_slice, pod_collect_to_vec};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::arrays::{Array, Values};
use crate::{Arrays, Error};

const VERSION_KEY: &str = "forestall_format";
const VERSION: &str = "1";
const MAX_MIB: u64 = 1024;

const _: () = assert!(cfg!(target_endian = "little"), "safetensors is little-endian");

impl Arrays {
    /// The file's content. Equal arrays give equal bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let views = self.0.iter().map(|(name, array)| {
            let (dtype, bytes) = match &array.values {
                Values::F32(values) => (Dtype::F32, cast_slice(values)),
                Values::U32(values) => (Dtype::U32, cast_slice(values)),
                Values::U16(values) => (Dtype::U16, cast_slice(values)),
                Values::U8(values) => (Dtype::U8, values.as_slice()),
            };
            (name, TensorView::new(dtype, array.shape.clone(), bytes).expect("an array fills its shape"))
        });
        safetensors::serialize(views, Some([(VERSION_KEY.into(), VERSION.into())].into()))
            .expect("the header is far below the format's limit")
    }

    /// Parses a file's content.
    pub fn from_bytes(bytes: &[u8]) -> Result<Arrays, Error> {
        let unreadable = |cause| Error::NotAModel(format!("it is not a whole safetensors file ({cause})"));
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        match header.metadata().as_ref().and_then(|metadata| metadata.get(VERSION_KEY)) {
            Some(version) if version == VERSION => {}
            Some(version) => return Err(Error::TooNew(format!("format version {version:?}"))),
            None => return Err(Error::NotAModel("another program wrote this safetensors file".into())),
        }
        let mut arrays = Arrays::default();
        for (name, view) in SafeTensors::deserialize(bytes).map_err(unreadable)?.iter() {
            let values = match view.dtype() {
                Dtype::F32 => Values::F32(pod_collect_to_vec(view.data())),
                Dtype::U32 => Values::U32(pod_collect_to_vec(view.data())),
                Dtype::U16 => Values::U16(pod_collect_to_vec(view.data())),
                Dtype::U8 => Values::U8(view.data().into()),
                _ => continue,
            };
            // Saturating activations would turn a NaN into a plausible score.
            if matches!(&values, Values::F32(floats) if floats.iter().fold(false, |any, value| any | !value.is_finite()))
            {
                return Err(Error::Damaged(format!("{name:?} holds a number that is not finite")));
            }
            arrays.0.insert(name.into(), Array { shape: view.shape().into(), values });
        }
        Ok(arrays)
    }

    /// Reads a file.
    pub fn read(path: &Path) -> Result<Arrays, Error> {
        let file = File::open(path).map_err(Error::Unreadable)?;
        let limit = MAX_MIB << 20;
        if file.metadata().map_err(Error::Unreadable)?.len() > limit {
            return Err(Error::TooLarge(MAX_MIB));
        }
        let mut bytes = Vec::new();
        file.take(limit).read_to_end(&mut bytes).map_err(Error::Unreadable)?;
        Arrays::from_bytes(&bytes)
    }

    /// Writes a file. Whatever was at `path` stays whole until the new file is.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let bytes = self.to_bytes();
        if bytes.len() as u64 > MAX_MIB << 20 {
            return Err(Error::TooLarge(MAX_MIB));
        }
        let replace = || {
            let folder = path.parent().unwrap_or(Path::new("."));
            // Unlike a plain temporary file, this one gets the user's usual permissions.
            let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            file.write_all(&bytes)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            Ok(())
        };
        replace().map_err(|cause| Error::Unwritable { path: path.into(), cause })
    }
}
