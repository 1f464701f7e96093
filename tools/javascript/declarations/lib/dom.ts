// Types lib/dom.js.

export type Child = Node | string | number | false | null | undefined | readonly Child[];

type Listeners = {
  [Name in keyof HTMLElementEventMap as `on${Name}`]?: (event: HTMLElementEventMap[Name]) => unknown;
};

type Attributes = Listeners & Record<string, unknown>;

/** The element that a selector such as "input.wide" makes. */
type ElementOf<Selector extends string> = Selector extends `${infer Tag}.${string}`
  ? ElementOf<Tag>
  : Selector extends keyof HTMLElementTagNameMap
    ? HTMLElementTagNameMap[Selector]
    : HTMLElement;

export declare function h<Selector extends string>(
  selector: Selector,
  first?: Attributes | Child,
  ...children: Child[]
): ElementOf<Selector>;
export declare function svg(selector: string, first?: Attributes | Child, ...children: Child[]): SVGElement;
export declare function fill<Parent extends Element>(element: Parent, ...children: Child[]): Parent;
export declare function redraw<Data>(element: Element, data: Data, draw: (data: Data) => Child): void;
export declare function arrange(parent: Element, children: Element[]): void;
export declare function uniqueId(): string;
export declare const page: HTMLElement;
export declare const tools: HTMLElement;
