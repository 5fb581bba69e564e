//! Event log records as JSON: flat as NXLog writes them, nested as Winlogbeat and `evtx_dump` do.

use std::collections::VecDeque;

use memchr::memmem;

use super::record::{Field, Record};
use crate::formats::stream::{Events, LineFormat, Pace, by_line, by_record};
use crate::formats::windows::HOST_LOG;
use crate::formats::{Head, order};
use crate::json::{Object, Walker, lossy, scalar};
use crate::unpack::Bytes;
use crate::{Error, Event};

pub(in crate::formats) const FORMAT: LineFormat = LineFormat {
    coverage: HOST_LOG,
    recognises: |head| is_record(head.first_item().as_ref().unwrap_or(head)),
    read,
};

/// Objects that only wrap fields, which mean the same inside and outside them. Outermost first.
const WRAPPERS: [&str; 6] = ["_source.", "Event.", "System.", "EventData.", "winlog.", "event_data."];

/// Objects whose name is part of their fields' names.
const SECTIONS: [&str; 10] = [
    "EventID",
    "Provider",
    "Provider.#attributes",
    "TimeCreated",
    "TimeCreated.#attributes",
    "event",
    "file",
    "process",
    "process.hash",
    "process.parent",
];

fn is_record(head: &Head) -> bool {
    let holds = |key, inner: &str| head.has_key(key) && memmem::find(head.bytes, inner.as_bytes()).is_some();
    ["EventID", "EventId", "EventCode", "event.code", "winlog", "winlog.event_id"]
        .iter()
        .any(|key| head.has_key(key))
        || holds("event", "\"code\"")
        || holds("Event", "\"EventID\"")
        || holds("_source", "\"winlog\"")
}

fn read<'a>(head: &Head, bytes: Bytes<'a>, pace: Pace) -> Result<Events<'a>, Error> {
    let first_line = head.bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let events = if head.first_item().is_some() || first_line.trim_ascii() == b"{" {
        by_value(bytes)
    } else {
        by_line(bytes, pace, Box::new(queue))
    };
    Ok(order::by_time(events, pace))
}

/// Reads an array of records, or records that are indented over many lines.
fn by_value(bytes: Bytes<'_>) -> Events<'_> {
    let (mut json, mut in_array, mut number) = (Walker::new(bytes), false, 0);
    let mut next = move |events: &mut VecDeque<Event>| {
        in_array = in_array && json.next_item()?;
        if !in_array && json.at_end()? {
            return Ok(None);
        }
        if !in_array && json.peek()? == b'[' {
            in_array = json.enter(b'[')?;
            return Ok(Some(()));
        }
        number += 1;
        let queued = queue(json.raw()?, events);
        queued.map(Some).map_err(|cause| Error::BadRecord { line: number, cause })
    };
    by_record(move |events| next(events).transpose())
}

fn queue(text: &[u8], events: &mut VecDeque<Event>) -> Result<(), String> {
    let (object, mut record) = (Object::parse(text)?, Record::default());
    fill(&mut record, &object, "");
    // This names the collector in a forwarded event, so it counts only where the event names no computer.
    if let Some(name) = object.get("host").and_then(Object::of).and_then(|host| host.text("name")) {
        record.set(Field::Computer, name);
    }
    record.queue(events)
}

/// Takes the fields of an object, whether sections are nested or spelled with dots.
fn fill<'a>(record: &mut Record<'a>, object: &Object<'a>, section: &str) {
    let (mut path, is_top) = (String::new(), unwrapped(section).is_empty());
    for (key, value) in object.members() {
        let is_object = value.starts_with(b"{");
        // Most members are plain values under plain names, and need no path.
        let name = if is_top && !is_object && !key.contains(&b'.') {
            key
        } else {
            path.clear();
            path.extend([section, &lossy(key), "."]);
            // This is the logging service, not the process that acted.
            if path.contains("winlog.process.") {
                continue;
            }
            let inner = unwrapped(&path);
            if (inner.is_empty() || SECTIONS.contains(&&inner[..inner.len() - 1]))
                && let Some(object) = Object::of(value)
            {
                fill(record, &object, &path);
            }
            inner.trim_end_matches('.').as_bytes()
        };
        if let Some(field) = Field::named(name)
            && let Some(text) = scalar(value)
        {
            record.set(field, text);
        }
    }
}

fn unwrapped(path: &str) -> &str {
    WRAPPERS.iter().fold(path, |path, wrapper| path.strip_prefix(wrapper).unwrap_or(path))
}
