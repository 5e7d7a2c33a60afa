//! What AWS's error codes mean to a teardown.

use crate::ErrorKind;

/// The kind that a code stands for, if this crate knows it.
///
/// Throttling and passing faults are not here: the SDK keeps those lists.
pub(crate) fn kind_of(code: &str, message: &str) -> Option<ErrorKind> {
    Some(match code {
        "ExpiredToken" | "ExpiredTokenException" | "RequestExpired" | "TokenRefreshRequired" => {
            ErrorKind::Credentials
        }
        "AuthFailure"
        | "InvalidClientTokenId"
        | "InvalidSignatureException"
        | "MissingAuthenticationToken"
        | "MissingAuthenticationTokenException"
        | "SignatureDoesNotMatch"
        | "UnrecognizedClientException" => ErrorKind::Credentials,
        "AccessDenied" | "AccessDeniedException" | "UnauthorizedOperation" | "OptInRequired" => {
            ErrorKind::Denied
        }
        // Each names one resource. A wider match, such as any code that ends in `NotFound`, would
        // take a missing subnet or key for the resource that was asked about.
        "ResourceNotFoundException"
        | "NotFoundException"
        | "NoSuchEntity"
        | "LoadBalancerNotFound"
        | "TargetGroupNotFound"
        | "InvalidGroup.NotFound"
        | "InvalidInstanceID.NotFound"
        | "InvalidLaunchTemplateId.NotFound"
        | "InvalidNetworkInterfaceID.NotFound"
        | "InvalidPermission.NotFound"
        | "InvalidSecurityGroupRuleId.NotFound"
        | "InvalidVolume.NotFound" => ErrorKind::NotFound,
        // These two services use a general code for a missing resource.
        "ClientException" if message.contains("No cluster found for name") => ErrorKind::NotFound,
        "ValidationError" if message.contains("AutoScalingGroup name not found") => {
            ErrorKind::NotFound
        }
        "InvalidParameterValue" if message.contains("currently in use") => ErrorKind::InUse,
        "ResourceAlreadyExistsException" | "EntityAlreadyExists" => ErrorKind::AlreadyExists,
        "DeleteConflict"
        | "DependencyViolation"
        | "IncorrectState"
        | "InvalidGroup.InUse"
        | "InvalidNetworkInterface.InUse"
        | "ResourceInUse"
        | "ResourceInUseException"
        | "ScalingActivityInProgress"
        | "VolumeInUse" => ErrorKind::InUse,
        // A concurrent change to the same resource; AWS says to try again.
        "OperationAbortedException" | "ConcurrentModification" | "ResourceContention" => {
            ErrorKind::Unavailable
        }
        "CannotDelete" | "OperationNotPermitted" | "UnmodifiableEntity" => ErrorKind::Protected,
        "LimitExceeded" | "ResourceLimitExceededException" => ErrorKind::LimitExceeded,
        "BadRequestException"
        | "InvalidInput"
        | "InvalidParameterException"
        | "InvalidParameterValue"
        | "InvalidRequestException"
        | "MalformedPolicyDocument"
        | "ValidationError"
        | "ValidationException" => ErrorKind::InvalidInput,
        _ => return None,
    })
}
