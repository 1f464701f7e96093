// Types lib/api.js from the services' OpenAPI documents.
//
// The types of each service are generated twice, because a field with a default may be left out of a request
// and is always present in an answer.

import type { Services as Answers } from "#api/answers";
import type { Services as Requests } from "#api/requests";

declare const escaped: unique symbol;

/** One step of a path, safe to put between slashes. */
type Escaped = string & { readonly [escaped]: true };

declare global {
  // biome-ignore lint/suspicious/noShadowRestrictedNames: this overloads the global function
  function encodeURIComponent(value: string | number | boolean): Escaped;
}

type Service = keyof Answers;
type Method = "get" | "post" | "put" | "patch" | "delete";
type Paths<S extends Service> = Requests[S]["paths"];

/** `T[K]`, or never if `T` has no such key. */
type At<T, K> = K extends keyof T ? NonNullable<T[K]> : never;

/** The addresses that fit a documented path: "/api/users/{id}" gives `/api/users/${Escaped}`. */
type Filled<Path> = Path extends `${infer Before}{${string}}${infer After}`
  ? `${Before}${Escaped}${Filled<After>}`
  : Path;

/** Every address that takes the method. The dashboard passes on only what is under /api/. */
type Route<S extends Service, M extends Method> = {
  [P in keyof Paths<S>]: [At<Paths<S>[P], M>] extends [never] ? never : Filled<P & `/api/${string}`>;
}[keyof Paths<S>];

type Operation<AllPaths, M extends Method, R> = {
  [P in keyof AllPaths]: R extends Filled<P> ? At<AllPaths[P], M> : never;
}[keyof AllPaths];

/** An object with no fields, in place of never. */
type OrEmpty<T> = [T] extends [never] ? Record<string, never> : T;

type Query<S extends Service, M extends Method, R> = OrEmpty<
  At<At<Operation<Paths<S>, M, R>, "parameters">, "query">
>;

type Body<S extends Service, M extends Method, R> = OrEmpty<
  At<At<At<Operation<Paths<S>, M, R>, "requestBody">, "content">, "application/json">
>;

type Answer<S extends Service, M extends Method, R> = JsonOf<
  At<At<At<Operation<Answers[S]["paths"], M, R>, "responses">, 200 | 201 | 202>, "content">
>;

/** An answer that is not JSON comes as text, which is empty after a 204. */
type JsonOf<Content> = [At<Content, "application/json">] extends [never]
  ? string
  : At<Content, "application/json">;

/** An argument that may be left out unless it has a required field. */
type Argument<T, Rest extends unknown[] = []> =
  Record<never, never> extends T ? [value?: T, ...Rest] : [value: T, ...Rest];

type Change<S extends Service, M extends Method> = <R extends Route<S, M>>(
  route: R,
  ...rest: Argument<Body<S, M, R>, [options?: { params?: Query<S, M, R>; headers?: Record<string, string> }]>
) => Promise<Answer<S, M, R>>;

type ListRoute<S extends Service, R = Route<S, "get">> = R extends unknown
  ? "nextCursor" extends keyof Answer<S, "get", R>
    ? R
    : never
  : never;

interface Client<S extends Service> {
  url<R extends Route<S, "get">>(route: R, ...params: Argument<Query<S, "get", R>>): string;
  get<R extends Route<S, "get">>(
    route: R,
    ...params: Argument<Query<S, "get", R>>
  ): Promise<Answer<S, "get", R>>;
  all<R extends ListRoute<S>>(
    route: R,
    ...rest: Argument<Query<S, "get", R>, [most?: number]>
  ): Promise<At<Answer<S, "get", R>, "items">>;
  post: Change<S, "post">;
  put: Change<S, "put">;
  patch: Change<S, "patch">;
  delete: Change<S, "delete">;
}

/** A model in a service's answers, by its name in the OpenAPI document. */
export type Schema<S extends Service, Name extends keyof Answers[S]["schemas"]> = Answers[S]["schemas"][Name];

export declare const rows: Client<"escalations-api">;
export declare const outbox: Client<"outbox-sender">;
export declare const hooks: Client<"hook-runner">;
export declare const webhooks: Client<"webhook-dispatcher">;
export declare const gateway: Client<"line-gateway">;

/** The demo plant is not one of the services, so its calls are not checked. */
export declare const demo: Record<Method, (route: string, fields?: object) => Promise<unknown>>;

/** For addresses outside the APIs, such as /session. */
export declare function request(
  method: string,
  url: string,
  body?: unknown,
  headers?: Record<string, string>,
): Promise<unknown>;

export declare function abandonRequests(): void;

/** The clients refuse its result, because TypeScript cannot see the text of a tagged template. */
export declare function path(parts: TemplateStringsArray, ...values: (string | number)[]): string;

export declare class Problem extends Error {
  constructor(problem: { detail: string; status?: number; code?: string; errors?: Problem["errors"] });
  static at(field: string, message: string): Problem;
  status: number;
  code: string;
  errors: { field: string; message: string }[];
}
