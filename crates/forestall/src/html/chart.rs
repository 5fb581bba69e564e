//! A line chart as inline SVG.

use maud::{Markup, html};

use crate::output::inert;

/// The room for labels to the left of a plot, to its right and below it.
pub(super) const LEFT: f64 = 56.0;
const RIGHT: f64 = 16.0;
const BELOW: f64 = 44.0;
/// The stylesheet has this many colours.
const COLOURS: usize = 8;

pub struct Axis {
    title: String,
    low: f64,
    high: f64,
    step: f64,
}

impl Axis {
    /// An axis from `low` to `high`, widened to round numbers.
    pub fn new(title: &str, low: f64, high: f64) -> Axis {
        let high = if high > low { high } else { low + 1.0 };
        let least = (high - low) / 5.0;
        let power = 10_f64.powf(least.log10().floor());
        let step = [1.0, 2.0, 5.0].map(|digit| digit * power).into_iter().find(|&step| step >= least * 0.999);
        let step = step.unwrap_or(10.0 * power);
        let (low, high) = ((low / step + 1e-9).floor() * step, (high / step - 1e-9).ceil() * step);
        Axis { title: title.into(), low, high, step }
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let digits = (-self.step.log10()).ceil().max(0.0) as usize;
        let count = ((self.high - self.low) / self.step).round() as u32;
        let values = (0..=count).map(|tick| self.low + f64::from(tick) * self.step);
        values.map(move |value| (value, format!("{value:.digits$}")))
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let share = ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        ((from + share * (to - from)) * 10.0).round() / 10.0
    }
}

/// Two axes, laid out in an SVG of some size.
pub(super) struct Plot<'a> {
    pub(super) x: &'a Axis,
    pub(super) y: &'a Axis,
    pub(super) width: f64,
    pub(super) height: f64,
    /// The room above it.
    pub(super) top: f64,
}

impl Plot<'_> {
    pub(super) fn right(&self) -> f64 {
        self.width - RIGHT
    }

    pub(super) fn bottom(&self) -> f64 {
        self.height - BELOW
    }

    pub(super) fn across(&self, value: f64) -> f64 {
        self.x.place(value, LEFT, self.right())
    }

    pub(super) fn up(&self, value: f64) -> f64 {
        self.y.place(value, self.bottom(), self.top)
    }

    /// The caption, and the SVG with its grid and labels behind the `content`.
    pub(super) fn draw(&self, title: &str, content: Markup) -> Markup {
        let (right, bottom) = (self.right(), self.bottom());
        html! {
            figcaption { (title) }
            svg viewBox={ "0 0 " (self.width) " " (self.height) } role="img" aria-label=(title) {
                @for (value, label) in self.x.ticks() {
                    line .grid x1=(self.across(value)) x2=(self.across(value)) y1=(self.top) y2=(bottom) {}
                    text x=(self.across(value)) y=(bottom + 17.0) text-anchor="middle" { (label) }
                }
                @for (value, label) in self.y.ticks() {
                    line .grid x1=(LEFT) x2=(right) y1=(self.up(value)) y2=(self.up(value)) {}
                    text x=(LEFT - 7.0) y=(self.up(value) + 4.0) text-anchor="end" { (label) }
                }
                text x=(LEFT.midpoint(right)) y=(self.height - 6.0) text-anchor="middle" { (self.x.title) }
                text transform="rotate(-90)" x=(-self.top.midpoint(bottom)) y="13" text-anchor="middle" { (self.y.title) }
                (content)
            }
        }
    }
}

pub struct Line {
    pub name: String,
    pub points: Vec<(f64, f64)>,
    /// Which of the stylesheet's colours it has, or grey for a line of reference.
    pub colour: Option<usize>,
    pub dashed: bool,
}

impl Line {
    pub fn new(name: &str, colour: usize, points: impl IntoIterator<Item = (f64, f64)>) -> Line {
        let points = points.into_iter().filter(|(x, y)| x.is_finite() && y.is_finite()).collect();
        Line { name: name.into(), points, colour: Some(colour), dashed: false }
    }

    /// A grey line to compare the others with.
    pub fn reference(name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Line {
        Line { colour: None, dashed: true, ..Line::new(name, 0, points) }
    }

    fn class(&self) -> String {
        let colour = self.colour.map_or("reference".into(), |colour| format!("colour-{}", colour % COLOURS));
        if self.dashed { colour + " dashed" } else { colour }
    }
}

/// Draws the lines under a title and above their legend. Points beyond an axis are drawn on its end.
pub fn chart(title: &str, x: &Axis, y: &Axis, lines: &[Line]) -> Markup {
    let plot = Plot { x, y, width: 440.0, height: 300.0, top: 10.0 };
    let path = |line: &Line| {
        let mut points: Vec<(f64, f64)> =
            line.points.iter().map(|&(x, y)| (plot.across(x), plot.up(y))).collect();
        // A curve can have a point for each of a million samples, and the page needs one a pixel.
        points.dedup_by(|next, kept| (next.0 - kept.0).abs() < 0.5 && (next.1 - kept.1).abs() < 0.5);
        points.iter().map(|(x, y)| format!("{x},{y} ")).collect::<String>()
    };
    html! {
        figure .chart {
            (plot.draw(title, html! {
                @for line in lines {
                    polyline class=(line.class()) points=(path(line)) { title { (inert(&line.name)) } }
                }
            }))
            ul .legend { @for line in lines { li class=(line.class()) { (inert(&line.name)) } } }
        }
    }
}
