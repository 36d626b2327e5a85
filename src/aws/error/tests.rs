use aws_smithy_types::error::metadata::ErrorMetadata;

use super::*;

fn refusal(status: u16, code: Option<&str>, message: &str) -> AwsError {
    let metadata = ErrorMetadata::builder().message(message);
    let metadata = if let Some(code) = code { metadata.code(code) } else { metadata }.build();
    let error = aws_sdk_eks::operation::describe_cluster::DescribeClusterError::generic(metadata);
    let reply = HttpResponse::new(status.try_into().unwrap(), "".into());
    AwsError::from_sdk("eks:DescribeCluster".into(), &SdkError::service_error(error, reply))
}

#[test]
fn each_refusal_gets_its_kind() {
    for (status, code, message, kind) in [
        (429, "TooManyRequestsException", "", ErrorKind::Throttled),
        (400, "InvalidRequestException", "Request limit exceeded.", ErrorKind::Throttled),
        (400, "ResourceLimitExceededException", "", ErrorKind::Quota),
        (403, "ExpiredToken", "", ErrorKind::Credentials),
        (400, "ValidationError", "You are not authorized to use launch template", ErrorKind::AccessDenied),
        (400, "ValidationError", "Invalid IAM Instance Profile name", ErrorKind::Transient),
        (400, "InvalidLaunchTemplateName.AlreadyExistsException", "", ErrorKind::Transient),
        (400, "InvalidInstanceID.NotFound", "", ErrorKind::Transient),
        (500, "SomethingNew", "", ErrorKind::Transient),
        (400, "InvalidParameterException", "Minimum capacity 3 can't be greater", ErrorKind::Invalid),
    ] {
        assert_eq!(refusal(status, Some(code), message).kind, kind, "{code}: {message}");
    }
}

#[test]
fn only_a_definite_not_found_is_absence() {
    let absent = |error: AwsError| Err::<(), _>(error).or_absent().is_ok();
    assert!(absent(refusal(404, Some("ResourceNotFoundException"), "No node group found")));
    assert!(absent(refusal(400, Some("InvalidLaunchTemplateId.VersionNotFound"), "")));
    assert!(absent(refusal(400, Some("ValidationError"), "AutoScalingGroup name not found")));
    assert!(!absent(refusal(404, None, "a proxy's page")));
    assert!(!absent(refusal(403, Some("AccessDeniedException"), "not found")));
    assert!(!absent(refusal(400, Some("ValidationError"), "Max bound must be greater")));
    assert!(!absent(AwsError::incomplete("the node group")));
}

#[test]
fn a_message_holds_no_request_id_and_no_user_data() {
    for noise in [
        " (Service: AmazonEC2; Status Code: 400; Error Code: Bad; Request ID: 5f0c-11aa; Proxy: null)".to_owned(),
        ", RequestId: 5f0c-11aa".to_owned(),
        " Encoded authorization failure message: abc_DEF-123".to_owned(),
        format!(" {}==", "IyEvYmluL2Jhc2gK".repeat(20)),
    ] {
        let error = refusal(400, Some("Bad"), &format!("Süßes refused.{noise}"));
        assert_eq!(error.to_string(), "eks:DescribeCluster: Bad: Süßes refused.");
    }
}
