//! The contract, as wit-bindgen renders it.
#![allow(unsafe_code, missing_docs, clippy::too_many_arguments, reason = "generated")]

wit_bindgen::generate!({ world: "module", pub_export_macro: true, export_macro_name: "export_world" });
