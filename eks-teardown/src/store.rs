//! The inventory as a file.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use eks_teardown_core::{ClusterName, Error, ErrorKind, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};

use crate::Inventory;

/// The format version of every document that this crate writes.
pub(crate) const VERSION: u64 = 1;

/// The head of an inventory. It deserialises only from a version that this release can read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Head", into = "Head")]
pub(crate) struct Format;

#[derive(Serialize, Deserialize)]
struct Head {
    #[serde(default)]
    document: String,
    #[serde(default)]
    version: u64,
}

impl From<Format> for Head {
    fn from(_: Format) -> Self {
        Self {
            document: "inventory".to_owned(),
            version: VERSION,
        }
    }
}

impl TryFrom<Head> for Format {
    type Error = String;

    fn try_from(head: Head) -> Result<Self, String> {
        match (head.document.as_str(), head.version) {
            ("inventory", VERSION) => Ok(Self),
            ("inventory", newer) if newer > VERSION => Err(format!(
                "has format version {newer}, and this release of eks-teardown reads up to {VERSION}"
            )),
            ("inventory", _) => Err("has no format version".to_owned()),
            (other @ ("plan" | "report"), _) => Err(format!("is a {other}, not an inventory")),
            _ => Err("is not an inventory of eks-teardown".to_owned()),
        }
    }
}

impl Inventory {
    /// Reads a saved inventory, or gives `None` if there is no such file.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if the file cannot be read, is cut short, is of a newer format
    /// or is another cluster's. The file is left as it is. Its account and Region are checked by
    /// the scan that it is given to.
    pub fn load(path: impl AsRef<Path>, cluster: &ClusterName) -> Result<Option<Self>> {
        let path = path.as_ref();
        let refuse = |cause: String| {
            Error::new(
                ErrorKind::InvalidInput,
                format!("the inventory {} {cause}", path.display()),
            )
            .with_advice("The file was left as it is. Give the right file, or a new path")
        };
        let mut text = String::new();
        let read = File::open(path).and_then(|file| {
            DecodeReaderBytesBuilder::new()
                .strip_bom(true)
                .build(file)
                .read_to_string(&mut text)
        });
        match read {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(refuse(format!("cannot be read: {error}"))),
            Ok(_) if text.trim().is_empty() => return Err(refuse("is empty".to_owned())),
            Ok(_) => {}
        }
        let damaged = |error: serde_json::Error| match error.is_eof() {
            true => refuse(format!("is cut short at line {}", error.line())),
            false => refuse(format!("is damaged: {error}")),
        };
        // The head comes first, since the rest of a newer format would only look damaged.
        let head: Head = serde_json::from_str(&text).map_err(damaged)?;
        Format::try_from(head).map_err(refuse)?;
        let inventory: Self = serde_json::from_str(&text).map_err(damaged)?;
        if inventory.cluster != *cluster {
            return Err(refuse(format!(
                "is of cluster {}, not {cluster}",
                inventory.cluster
            )));
        }
        Ok(Some(inventory))
    }

    /// Writes it as JSON, atomically: a crash leaves the old file or the new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        self.write(path).map_err(|error| {
            let message = format!(
                "the inventory cannot be saved to {}: {error}",
                path.display()
            );
            Error::new(ErrorKind::InvalidInput, message)
                .with_advice("Give a path in a folder that exists and can be written")
        })
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        let folder = path
            .parent()
            .filter(|folder| !folder.as_os_str().is_empty());
        let mut file = tempfile::NamedTempFile::new_in(folder.unwrap_or(Path::new(".")))?;
        let mut json = serde_json::to_vec_pretty(self)?;
        json.push(b'\n');
        file.write_all(&json)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }
}
