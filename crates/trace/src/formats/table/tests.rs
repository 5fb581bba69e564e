//! Every table here is made up.

use super::*;
use crate::{Observation, Sample};

const CLEAN: &str = "id,label,first_seen,size,entropy,kind\n\
    a,benign,2021-03-04,1200,0.5,exe\nb,ransomware,2021-03-25,0,,dll\nc,benign,2020-12-31,7,7.25,exe\n";

fn read(text: &str) -> Result<Input<'_>, Error> {
    crate::formats::read(Box::new(text.as_bytes()))
}

fn table(text: &str) -> Result<Table, Error> {
    let Input::Table(table) = read(text)? else { panic!("not read as a table") };
    Ok(table)
}

fn rows(text: &str) -> Result<Rows, Error> {
    table(text)?.into_rows(&ColumnChoice::default())
}

/// As text, so that missing cells compare equal.
fn shown(text: &str) -> String {
    format!("{:?}", rows(text).unwrap().samples)
}

fn columns(rows: &Rows) -> &[String] {
    let Observation::Row(row) = &rows.samples[0].observation else { panic!("not a row") };
    &row.columns
}

#[test]
fn a_clean_table_gives_sparse_rows() {
    let rows = rows(CLEAN).unwrap();
    assert_eq!(columns(&rows), ["size", "entropy", "kind=dll", "kind=exe"]);
    let Sample { id, label, first_seen, observation: Observation::Row(row), .. } = &rows.samples[1] else {
        panic!()
    };
    assert_eq!((id.as_deref(), label.as_deref()), (Some("b"), Some("ransomware")));
    assert_eq!(format!("{first_seen:?} {:?}", row.cells), "Some(2021-03-25) [(1, NaN), (2, 1.0)]");
}

#[test]
fn tables_as_people_save_them_read_like_the_clean_one() {
    for saved in [
        "Samples;;;;;\r\n\r\nID; Label ;First Seen;size;entropy;kind\r\na;benign;04.03.2021;1.200;0,5;EXE\r\n;;;;;\r\n\
         b;ransomware;25.03.2021;0;#N/A;dll\r\nc;benign;31.12.2020;7;7,25;exe\r\nEnd of export\r\n",
        "id,label,first_seen,size,entropy,kind,\na,benign,3/4/2021 9:00,\"1,200\",50%,exe,\n\
         b,ransomware,3/25/21,0.0,Infinity,dll,\nc,benign,\"Dec 31, 2020\",7,7.25,exe,",
        &CLEAN.replace(',', "\t"),
    ] {
        assert_eq!(shown(saved), shown(CLEAN), "{saved}");
    }
}

#[test]
fn what_is_ambiguous_or_broken_is_named() {
    for (text, cause) in [
        ("label;x\na;1,234\nb;2\n", "line 2: \"1,234\" may have a decimal comma"),
        ("label;x\na;1,5\nb;1.25\n", "line 2: \"1,5\" takes the comma"),
        ("label,x,y\na,1,2\nb,1,2\nb,3\n", "line 4: the row has 2 cells"),
        ("label,x\na,1\nb,2\nb,3 ms\n", "line 4: column \"x\" holds numbers, but here \"3 ms\""),
        ("1,0.5,0\n0,0.7,1\n", "add a header"),
    ] {
        let error = rows(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let fault = rows("label,x,first_seen\na,1,01/02/2024\n").unwrap().date_fault.unwrap();
    assert!(fault.contains("day or the month"), "{fault}");
}

#[test]
fn columns_that_identify_are_left_out_by_name_or_by_content() {
    let mut text = String::from(",n,File Name,peer,seen,note,has_ip,bytes,class\n");
    for row in 0..30 {
        text += &format!(
            "{row},{row},f{row}.exe,10.0.0.{},1/2/2020 3:04,n{row},1,{},{}\n",
            row % 2,
            row % 7,
            row % 2
        );
    }
    let rows = rows(&text).unwrap();
    assert_eq!((columns(&rows), rows.left_out.len()), (&["has_ip".to_owned(), "bytes".to_owned()][..], 6));
    assert_eq!(
        (rows.label_column.as_deref(), rows.samples[3].id.as_deref()),
        (Some("class"), Some("f3.exe"))
    );
}

#[test]
fn files_are_joined_by_column_name() {
    let mut joined = table("label,x,y,only\nbenign,1,2,5\n").unwrap();
    joined.append(table("Y,X,Label\n4,3,ransomware\n").unwrap());
    let rows = joined.into_rows(&ColumnChoice::default()).unwrap();
    assert_eq!(format!("{:?}", rows.samples), shown("label,x,y\nbenign,1,2\nransomware,3,4\n"));
    assert_eq!(rows.left_out[0].column, "only");
}

#[test]
fn sequences_lose_their_padding_and_other_columns() {
    for text in [
        "ApiCall_0;ApiCall_1;ApiCall_2;Dll_0\nPRF;NtOpenFile;NtClose;a\n;;;b\n",
        "label,calls\nbenign,\"['NtOpenFile', 'NtClose']\"\n",
        "id,call2,call1,call3\n7,NtClose,NtOpenFile\n",
    ] {
        let Input::Samples(samples) = read(text).unwrap() else { panic!("not read as sequences") };
        let observations: Vec<_> = samples.map(|sample| sample.unwrap().observation).collect();
        let [Observation::Sequence(sequence)] = observations.as_slice() else { panic!("{observations:?}") };
        assert_eq!(format!("{:?}", sequence.calls), "[NtOpenFile, NtClose]");
    }
}

#[test]
fn a_sequence_keeps_every_date_that_is_not_ambiguous() {
    let days = ["25/03/2021", "Mar 25, 2021", "04.03.2021", "04/03/2021"];
    let lines = days.map(|day| format!("{{\"calls\": [\"NtClose\"], \"first_seen\": \"{day}\"}}\n")).concat();
    let Input::Samples(samples) = read(&lines).unwrap() else { panic!("not read as sequences") };
    let days: Vec<_> = samples.map(|sample| sample.unwrap().first_seen).collect();
    assert_eq!(format!("{days:?}"), "[Some(2021-03-25), Some(2021-03-25), Some(2021-03-04), None]");
}
