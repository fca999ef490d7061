/** A sluice gate over water. */
export const ICON = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24">
<rect width="24" height="24" rx="6" fill="#1d5fd6"/>
<path d="M7 5.5v8m10-8v8M7 9.5h10M5 17.5q1.75-2 3.5 0t3.5 0 3.5 0 3.5 0" fill="none" stroke="#fff" stroke-width="2" stroke-linecap="round"/>
</svg>`;
