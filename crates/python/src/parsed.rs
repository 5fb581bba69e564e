//! Python's objects as the JSON that a sandbox would write. Until it does, they hold bytes, dates and sets.

use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PyMapping, PySet, PyString, PyTuple,
};
use serde::ser::{Error, Serialize, Serializer};

use crate::invalid;

/// Deeper than any report. It keeps an object that holds itself from overflowing the stack.
const MAX_DEPTH: usize = 500;

pub(crate) fn to_json(object: &Bound<PyAny>) -> PyResult<String> {
    serde_json::to_string(&Parsed(object.clone(), 0)).map_err(invalid)
}

/// An object, and how deep it lies.
struct Parsed<'py>(Bound<'py, PyAny>, usize);

impl Serialize for Parsed<'_> {
    fn serialize<S: Serializer>(&self, json: S) -> Result<S::Ok, S::Error> {
        let Parsed(object, depth) = self;
        let inner = |object| Parsed(object, depth + 1);
        if let Ok(text) = object.cast::<PyString>() {
            json.serialize_str(&text.to_string_lossy())
        } else if *depth > MAX_DEPTH {
            Err(Error::custom(format_args!("the object's nesting exceeds the limit of {MAX_DEPTH}")))
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            let named = dict.iter().filter(|(key, _)| key.is_instance_of::<PyString>());
            json.collect_map(named.map(|(key, value)| (inner(key), inner(value))))
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            json.collect_seq(list.iter().map(inner))
        } else if let Ok(truth) = object.cast::<PyBool>() {
            json.serialize_bool(truth.is_true())
        } else if let Some(whole) = object.cast::<PyInt>().ok().and_then(|whole| whole.extract().ok()) {
            json.serialize_i64(whole)
        } else if let Ok(number) = object.cast::<PyFloat>() {
            json.serialize_f64(number.value())
        } else if object.is_none() {
            json.serialize_none()
        } else {
            inner(plainer(object).map_err(Error::custom)?).serialize(json)
        }
    }
}

/// The string, dictionary or list that stands for any other object. Subclasses are asked for their items: CAPE's
/// log of calls is an empty list that reads them from disk.
fn plainer<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = object.py();
    if object.is_instance_of::<PyBytes>() {
        object.call_method1("decode", ("latin-1",))
    } else if object.is_instance_of::<PyList>()
        || object.is_instance_of::<PyTuple>()
        || object.is_instance_of::<PySet>()
        || object.is_instance_of::<PyFrozenSet>()
    {
        py.get_type::<PyList>().call1((object,))
    } else if object.cast::<PyMapping>().is_ok() {
        py.get_type::<PyDict>().call1((object,))
    } else {
        object.str().map(Bound::into_any)
    }
}
