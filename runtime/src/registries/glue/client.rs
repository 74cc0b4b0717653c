//! Signs and sends a call to Glue. Its SDK takes minutes to compile, for the seven calls that we make.

use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use aws_types::service_config::ServiceConfigKey;
use reqwest::{RequestBuilder, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::aws::SdkConfig;
use crate::registries::{RegistryError, health, http};
use crate::{BoxError, Error, HandlerError};

/// Credentials are renewed when they have less than this left.
const RENEWAL: Duration = Duration::from_secs(300);

/// What AWS calls a caller that it does not know or does not allow.
const DENIALS: [&str; 2] = ["AccessDeniedException", "UnrecognizedClientException"];

pub(super) struct Client {
    http: reqwest::Client,
    endpoint: Url,
    region: String,
    provider: SharedCredentialsProvider,
    credentials: tokio::sync::Mutex<Option<Credentials>>,
}

impl Client {
    pub fn new(config: &SdkConfig) -> Result<Self, Error> {
        let lacks = |what: &str| Error::Config(format!("the AWS settings for Glue have no {what}"));
        let region = config.region().ok_or_else(|| lacks("region; set AWS_REGION"))?.to_string();
        let provider = config.credentials_provider().ok_or_else(|| lacks("credentials"))?;
        let service = if config.use_fips() == Some(true) { "glue-fips" } else { "glue" };
        let usual =
            format!("https://{service}.{region}.amazonaws.com{}", if region.starts_with("cn-") { ".cn" } else { "" });
        let endpoint = Url::parse(&chosen_endpoint(config).unwrap_or(usual)).map_err(|_| lacks("valid endpoint"))?;
        let http = http::client(endpoint.scheme() == "https", |builder| builder)?;
        Ok(Self { http, endpoint, region, provider, credentials: Default::default() })
    }

    pub fn place(&self) -> String {
        format!("in {} at {}", self.region, self.endpoint.origin().ascii_serialization())
    }

    pub async fn call<T: DeserializeOwned>(&self, action: &str, input: Value) -> Result<T, RegistryError> {
        health::noted(self.exchange(action, input).await)
    }

    async fn exchange<T: DeserializeOwned>(&self, action: &str, input: Value) -> Result<T, RegistryError> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Refusal {
            #[serde(rename = "__type")]
            kind: String,
            #[serde(alias = "Message")]
            message: String,
        }
        let request = self.signed(action, input.to_string()).await.map_err(|error| {
            RegistryError::Unavailable(format!("cannot sign the request: {}", HandlerError::from(error)))
        })?;
        let (status, body) = http::send(request).await?;
        if status.is_success() {
            return http::parse(&body);
        }
        let Refusal { kind, message } = serde_json::from_slice(&body).unwrap_or_default();
        // Its fullest form is `namespace#Kind:URL`.
        let kind = kind.split(':').next().and_then(|name| name.rsplit('#').next()).unwrap_or_default();
        let cause = http::refusal(status, &format!("{kind}: {message}"));
        Err(match kind {
            "EntityNotFoundException" => RegistryError::NotFound(cause),
            "AlreadyExistsException" | "InvalidInputException" | "ResourceNumberLimitExceededException" => {
                RegistryError::Rejected(cause)
            }
            // This message repeats the request, with its session token.
            "InvalidSignatureException" => RegistryError::Denied(http::refusal(status, kind)),
            _ if DENIALS.contains(&kind) || status == StatusCode::FORBIDDEN => RegistryError::Denied(cause),
            _ => RegistryError::Unavailable(cause),
        })
    }

    async fn signed(&self, action: &str, body: String) -> Result<RequestBuilder, BoxError> {
        let (identity, target) = (self.credentials().await?.into(), format!("AWSGlue.{action}"));
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", target.as_str())];
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name("glue")
            .time(SystemTime::now())
            .settings(SigningSettings::default())
            .build()?;
        let content = SignableBody::Bytes(body.as_bytes());
        let signable = SignableRequest::new("POST", self.endpoint.as_str(), headers.into_iter(), content)?;
        let (signature, _) = sign(signable, &params.into())?.into_parts();
        let mut request = self.http.post(self.endpoint.clone());
        for (name, value) in headers.into_iter().chain(signature.headers()) {
            request = request.header(name, value);
        }
        Ok(request.body(body))
    }

    /// Those that do not expire come from the environment or a file, and are cheap to get again.
    async fn credentials(&self) -> Result<Credentials, BoxError> {
        let mut kept = self.credentials.lock().await;
        let lasts = |kept: &&Credentials| kept.expiry().is_some_and(|expiry| expiry > SystemTime::now() + RENEWAL);
        match kept.as_ref().filter(lasts) {
            Some(credentials) => Ok(credentials.clone()),
            None => Ok(kept.insert(self.provider.provide_credentials().await?).clone()),
        }
    }
}

/// As in every SDK: the one that code has set, then `AWS_ENDPOINT_URL_GLUE` or the profile's for Glue,
/// and then the one for all services.
fn chosen_endpoint(config: &SdkConfig) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id("Glue").env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
    let services = config.service_config().filter(|_| !config.get_origin("endpoint_url").is_client_config());
    let own = services.zip(key.ok()).and_then(|(services, key)| services.load_config(key));
    own.or_else(|| config.endpoint_url().map(str::to_owned))
}
