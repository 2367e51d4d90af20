//! A route: its handler, and the documentation that the handler's signature determines.

use std::sync::Arc;

use axum::{
    handler::Handler,
    http::Method,
    routing::{self, MethodFilter, MethodRouter},
};

use super::{
    auth::ServerState,
    openapi::{ErrorResponse, OperationBuilder},
};

/// Adds part of a route's documentation to its operation.
pub type Describer = fn(&mut OperationBuilder);

/// An extractor or a response type that documents itself.
pub trait DescribeOperation {
    fn describe_operation(_operation: &mut OperationBuilder) {}
}

/// An async function whose parameters and result all implement [`DescribeOperation`].
pub trait DocumentedHandler<Extractors> {
    fn list_describers() -> Vec<Describer>;
}

macro_rules! impl_documented_handler {
    ($($extractor:ident),*) => {
        impl<F, Fut, $($extractor),*> DocumentedHandler<($($extractor,)*)> for F
        where
            F: FnOnce($($extractor),*) -> Fut,
            Fut: Future<Output: DescribeOperation>,
            $($extractor: DescribeOperation,)*
        {
            fn list_describers() -> Vec<Describer> {
                vec![$($extractor::describe_operation,)* Fut::Output::describe_operation]
            }
        }
    };
}

impl_documented_handler!();
impl_documented_handler!(T1);
impl_documented_handler!(T1, T2);
impl_documented_handler!(T1, T2, T3);
impl_documented_handler!(T1, T2, T3, T4);
impl_documented_handler!(T1, T2, T3, T4, T5);

/// A fallible response, or an extractor whose rejection the handler reports itself.
impl<T: DescribeOperation, E> DescribeOperation for Result<T, E> {
    fn describe_operation(operation: &mut OperationBuilder) {
        T::describe_operation(operation);
    }
}

pub struct Route {
    pub method: Method,
    pub path: &'static str,
    pub handler: MethodRouter<Arc<ServerState>>,
    pub operation_id: &'static str,
    pub summary: &'static str,
    pub response_description: &'static str,
    /// Whether requests need no token.
    pub is_public: bool,
    /// The errors other than those of authentication and of the handler's extractors.
    pub errors: &'static [ErrorResponse],
    pub describers: Vec<Describer>,
}

impl Route {
    pub fn new<H, T, Extractors>(method: Method, path: &'static str, handler: H) -> Self
    where
        H: Handler<T, Arc<ServerState>> + DocumentedHandler<Extractors>,
        T: 'static,
    {
        let filter = MethodFilter::try_from(method.clone()).expect("routes use standard methods");
        Self {
            method,
            path,
            handler: routing::on(filter, handler),
            operation_id: "",
            summary: "",
            response_description: "",
            is_public: false,
            errors: &[],
            describers: H::list_describers(),
        }
    }

    pub fn with_operation(self, operation_id: &'static str, summary: &'static str) -> Self {
        Self {
            operation_id,
            summary,
            ..self
        }
    }

    pub fn with_response(self, response_description: &'static str) -> Self {
        Self {
            response_description,
            ..self
        }
    }

    pub fn with_errors(self, errors: &'static [ErrorResponse]) -> Self {
        Self { errors, ..self }
    }

    /// Adds documentation that the handler's signature cannot express.
    pub fn with_describer(mut self, describer: Describer) -> Self {
        self.describers.push(describer);
        self
    }

    pub fn without_authentication(self) -> Self {
        Self {
            is_public: true,
            ..self
        }
    }
}
