//! Reads a spec from the JSON that the AWS CLI takes and prints.

use serde_json::Value;

use crate::{Error, ErrorKind, NodeGroupSpec};

/// Parts of a `CreateNodegroup` request that do not describe the group.
const REQUEST_FIELDS: [&str; 3] = ["clusterName", "nodegroupName", "clientRequestToken"];

impl NodeGroupSpec {
    /// Reads the input of `aws eks create-nodegroup --cli-input-json`, or the output of
    /// `aws eks describe-nodegroup` with or without its `nodegroup` wrapper.
    ///
    /// In input, a field that is missing or `null` is unset, and `{}` for `launchTemplate` or
    /// `remoteAccess` states that there is none. An unknown field is an error, since a misspelt one
    /// would silently give another name. Output describes the whole group, so there a missing
    /// template, remote access or revision tag means none, and unknown fields are passed over.
    ///
    /// ```
    /// use eks_teardown_naming::NodeGroupSpec;
    ///
    /// let spec = NodeGroupSpec::from_json(r#"{"nodegroup": {"diskSize": 80}}"#)?;
    /// assert_eq!(spec.disk_size(), Some(80));
    ///
    /// let error = NodeGroupSpec::from_json(r#"{"scalingConfig": {"minSize": -1}}"#).unwrap_err();
    /// assert_eq!(error.field(), Some("scalingConfig.minSize"));
    /// # Ok::<(), eks_teardown_naming::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidJson`], with the field or the line and column at fault.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let refuse = |message: String| Error::new(ErrorKind::InvalidJson, message);
        let mut value: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| refuse(format!("the node group's spec is not JSON: {error}")))?;
        let wrapped = value.get_mut("nodegroup").map(Value::take);
        let described = wrapped.is_some() || value.get("nodegroupArn").is_some();
        let Value::Object(mut fields) = wrapped.unwrap_or(value) else {
            return Err(refuse(
                "the node group's spec must be one JSON object: the input of create-nodegroup \
                 or the output of describe-nodegroup"
                    .to_owned(),
            ));
        };
        fields.retain(|key, _| !REQUEST_FIELDS.contains(&key.as_str()));
        let given = Value::Object(fields);

        let spec: Self = serde_path_to_error::deserialize(&given).map_err(|error| {
            let field = error.path().to_string();
            Error::in_field(ErrorKind::InvalidJson, &field, error.inner().to_string())
        })?;
        if described {
            return Ok(spec.into_described());
        }
        let read = serde_json::to_value(&spec).map_err(|error| refuse(error.to_string()))?;
        check_all_read(&given, &read, "")?;
        Ok(spec)
    }

    fn into_described(mut self) -> Self {
        if self.launch_template().is_some() {
            // These belong to the template, whatever is reported beside it.
            self.disk_size = None;
            self.remote_access = None;
            self.instance_types.get_or_insert_default();
        }
        if self.checked_revision() == Ok(None) {
            self.revision = Some(0);
        }
        self.launch_template.get_or_insert_default();
        let access = self.remote_access.get_or_insert_default();
        if access.ec2_ssh_key.is_some() {
            access.source_security_groups.get_or_insert_default();
        }
        self.labels.get_or_insert_default();
        self.taints.get_or_insert_default();
        self.tags.get_or_insert_default();
        self
    }
}

/// Finds what was `given` but not `read`. `deny_unknown_fields` would refuse AWS's output too.
fn check_all_read(given: &Value, read: &Value, path: &str) -> Result<(), Error> {
    let refuse = |problem| Err(Error::in_field(ErrorKind::InvalidJson, path, problem));
    match (given, read) {
        (Value::Null, _) => Ok(()),
        (_, Value::Null) => refuse(
            "create-nodegroup has no such field; check its spelling against \
             `aws eks create-nodegroup --generate-cli-skeleton`",
        ),
        (Value::Object(fields), _) => fields.iter().try_for_each(|(key, value)| {
            let dot = if path.is_empty() { "" } else { "." };
            check_all_read(value, &read[key], &format!("{path}{dot}{key}"))
        }),
        (Value::Array(_), Value::Object(_)) => refuse("is a list, expected an object"),
        (Value::Array(items), _) => items.iter().enumerate().try_for_each(|(index, item)| {
            check_all_read(item, &read[index], &format!("{path}[{index}]"))
        }),
        _ => Ok(()),
    }
}
