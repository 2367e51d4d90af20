//! Middleware for bearer-token authentication and rate limiting.

use std::{net::SocketAddr, num::NonZeroU32, sync::Arc};

use adam_app::{
    engine::Engine,
    services::tokens::{authenticate_token, get_bearer},
};
use adam_core::{diagnostic::Diagnostic, error::Error};
use axum::{
    extract::{ConnectInfo, Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use tokio::sync::Semaphore;

use super::{ApiError, commands::CommandCatalog};

/// The maximum number of concurrent commands, queries and agent calls. Further requests wait.
const MAX_CONCURRENT_JOBS: usize = 4;
/// Tracked clients above which stale rate-limiter entries are evicted; a heuristic that trades
/// memory for eviction scans.
const MAX_RATE_LIMITER_KEYS: usize = 10_000;
/// A client may send this many seconds of its quota at once; a heuristic.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(5).expect("5 is not zero");

pub struct ServerState {
    engine: Engine,
    rate: NonZeroU32,
    limiter: DefaultKeyedRateLimiter<String>,
    pub job_slots: Semaphore,
    pub catalog: Option<CommandCatalog>,
}

impl ServerState {
    pub fn new(engine: Engine, catalog: Option<CommandCatalog>) -> Result<Arc<Self>, Error> {
        let rate = engine
            .get_workspace()
            .load_config()?
            .serve
            .requests_per_second;
        let burst = rate.saturating_mul(BURST_SECONDS);
        Ok(Arc::new(Self {
            engine,
            rate,
            limiter: RateLimiter::keyed(Quota::per_second(rate).allow_burst(burst)),
            job_slots: Semaphore::new(MAX_CONCURRENT_JOBS),
            catalog,
        }))
    }
}

/// Authenticates and rate-limits a request, and attaches an engine that acts for the token's owner.
/// Tokens are not cached, so revocation is immediate.
pub async fn authenticate_request(
    State(state): State<Arc<ServerState>>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let credentials = request
        .headers()
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let token = credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token.trim().to_owned());
    let engine = state.engine.clone();
    let token_lookup = tokio::task::spawn_blocking(move || {
        token.map_or(Ok(None), |token| authenticate_token(&engine, &token))
    });
    let engine = token_lookup
        .await
        .map_err(|cause| Error::from_cause("the token could not be checked", cause))??;
    let key = engine
        .as_ref()
        .and_then(get_bearer)
        .map_or_else(|| format!("/{}", client.ip()), |bearer| bearer.name.clone());
    if state.limiter.len() > MAX_RATE_LIMITER_KEYS {
        state.limiter.retain_recent();
    }
    if state.limiter.check_key(&key).is_err() {
        return Err(ApiError::new(
            StatusCode::TOO_MANY_REQUESTS,
            Diagnostic::new(format!(
                "over the limit of {} requests a second",
                state.rate
            ))
            .with_hint("Wait, and try again."),
        ));
    }
    let build_unauthorized = || {
        ApiError::new(
            StatusCode::UNAUTHORIZED,
            Diagnostic::new("the token is missing, invalid or revoked")
                .with_hint("Send one from `adam token create` as `Authorization: Bearer TOKEN`."),
        )
    };
    request
        .extensions_mut()
        .insert(engine.ok_or_else(build_unauthorized)?);
    Ok(next.run(request).await)
}
