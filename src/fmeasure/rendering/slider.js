// Shows the outcomes at the threshold that the slider selects. It writes only text, never markup.
const root = document.getElementById("slider");
const curves = JSON.parse(root.dataset.curves);
const fpCost = Number(root.dataset.fpCost);
const range = root.querySelector("input");
const labelSelect = root.querySelector("select");

const formatRatio = (numerator, denominator) => denominator ? (numerator / denominator).toFixed(3) : "-";
const formatCount = (count) => Math.max(count, 0).toLocaleString("en", { maximumFractionDigits: 2 });
const getCurve = () => curves[labelSelect?.selectedIndex ?? 0];

function showOutcomes() {
  const [thresholds, tps, fps] = getCurve();
  const index = range.valueAsNumber;
  const [tp, fp] = [tps[index], fps[index]];
  const [fn, tn] = [tps[0] - tp, fps[0] - fp]; // at the lowest threshold, every row is positive
  const texts = {
    threshold: thresholds[index],
    f: formatRatio(tp, tp + fpCost * fp + (1 - fpCost) * fn),
    precision: formatRatio(tp, tp + fp),
    recall: formatRatio(tp, tp + fn),
    tp: formatCount(tp),
    fp: formatCount(fp),
    fn: formatCount(fn),
    tn: formatCount(tn),
  };
  for (const [name, text] of Object.entries(texts)) {
    root.querySelector(`[data-output=${name}]`).textContent = text;
  }
  range.setAttribute("aria-valuetext", texts.threshold);
}

function resetSlider() {
  const [thresholds, , , selectedIndex] = getCurve();
  range.max = thresholds.length - 1;
  range.value = selectedIndex;
  showOutcomes();
}

range.addEventListener("input", showOutcomes);
labelSelect?.addEventListener("change", resetSlider);
root.querySelector("button").addEventListener("click", resetSlider);
resetSlider();
root.hidden = false;
