/** `scripts/build.js` and Vitest both import such a file as its text. */
declare module '*.lua?raw' {
  const text: string;
  export default text;
}
