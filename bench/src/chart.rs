//! Draws the ratios that a run has measured.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

const BLUE: RGBColor = RGBColor(0x2b, 0x6c, 0xb0);

pub fn draw(ratios: &[(String, f64)], path: &Path) -> Result<()> {
    let page = SVGBackend::new(path, (820, 90 + 28 * ratios.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let rows: Vec<_> = ratios.iter().rev().zip(0..).collect();
    let widest = ratios.iter().map(|(_, ratio)| *ratio).fold(10.0, f64::max);
    let mut chart = ChartBuilder::on(&page)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(330)
        .build_cartesian_2d((1.0..widest * 1.8).log_scale(), (0..rows.len() - 1).into_segmented())?;
    let name = |row: &SegmentValue<usize>| match row {
        SegmentValue::CenterOf(row) => rows[*row].0.0.clone(),
        _ => String::new(),
    };
    chart
        .configure_mesh()
        .disable_y_mesh()
        .label_style(("sans-serif", 16))
        .x_desc("sartor's speed over its peer's, on a logarithmic scale")
        .x_label_formatter(&|ratio| format!("{ratio}x"))
        .y_labels(rows.len())
        .y_label_formatter(&name)
        .draw()?;
    let bars = Histogram::horizontal(&chart).style(BLUE.filled()).margin(4).baseline(1.0);
    chart.draw_series(bars.data(rows.iter().map(|((_, ratio), row)| (*row, *ratio))))?;
    chart.draw_series(rows.iter().map(|((_, ratio), row)| {
        EmptyElement::at((*ratio, SegmentValue::CenterOf(*row)))
            + Text::new(format!("{ratio:.1}x"), (6, -6), ("sans-serif", 16))
    }))?;
    Ok(page.present()?)
}
