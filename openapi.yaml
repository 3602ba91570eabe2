openapi: 3.1.0
info:
  title: Calibrant
  summary: Calibrated probabilities and conformal sets in front of a decision model
  version: 0.1.0
paths:
  /v1/systemone:
    post:
      tags:
      - decisions
      summary: Decide
      description: The upstream's route, calibrated and logged. The body may be compressed with zstd or gzip.
      operationId: decide
      security:
      - ApiKey: []
      - {}
      parameters:
      - name: Calibrant-Coverage
        in: header
        schema:
          type: number
          exclusiveMinimum: 0
          exclusiveMaximum: 1
        description: The body's field wins
      - name: Calibrant-Max-Error
        in: header
        schema:
          type: number
          exclusiveMinimum: 0
          exclusiveMaximum: 1
        description: The body's field wins
      - name: Calibrant-Trust
        in: header
        schema:
          type: boolean
        description: The body's field wins
      - name: Calibrant-Reference
        in: header
        schema:
          type: string
          maxLength: 256
        description: The body's field wins
      - name: Calibrant-Segment
        in: header
        schema:
          type: string
          maxLength: 256
        description: The body's field wins
      - name: Calibrant-Language
        in: header
        schema:
          type: string
        description: The body's field wins
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DecisionRequest'
            example:
              model: jev-latest
              state: We were billed twice for March.
              questions:
                team:
                  type: choice
                  instructions: Which team?
                  criteria:
                    billing: null
                    sales: null
              coverage: 0.9
              reference: T-1042
          multipart/form-data:
            schema:
              type: object
              properties:
                request:
                  type: string
              additionalProperties:
                type: string
                format: binary
      responses:
        '200':
          description: The calibrated answers
          headers:
            Calibrant-Decision-Id:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DecisionResponse'
              example:
                model: jev-1.13.0
                answers:
                  team:
                    type: choice
                    choice: billing
                    confidence: 0.86
                    probabilities:
                      billing: 0.93
                      sales: 0.07
                    set:
                    - billing
                    coverage: 0.9
                x_calibrant:
                  decision_id: 06655f2a81c3d09a41c07be2d5f3108c
                  calibration: 3
                  language: en
                  audit: false
                  answers:
                    team:
                      group: team:en
                      scope: question_language
        '408':
          description: Sent too slowly
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: Past a size limit
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: An unknown Content-Encoding
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '502':
          description: The upstream is unreachable or unreadable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '504':
          description: The upstream timed out
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        default:
          description: The upstream's own error, with its status, body and headers
  /v1/decisions:
    post:
      tags:
      - decisions
      summary: Decide With OpenAI
      description: The upstream's route, calibrated and logged. The body may be compressed with zstd or gzip.
      operationId: decide_with_openai
      security:
      - ApiKey: []
      - {}
      parameters:
      - name: Calibrant-Coverage
        in: header
        schema:
          type: number
          exclusiveMinimum: 0
          exclusiveMaximum: 1
        description: The body's field wins
      - name: Calibrant-Max-Error
        in: header
        schema:
          type: number
          exclusiveMinimum: 0
          exclusiveMaximum: 1
        description: The body's field wins
      - name: Calibrant-Trust
        in: header
        schema:
          type: boolean
        description: The body's field wins
      - name: Calibrant-Reference
        in: header
        schema:
          type: string
          maxLength: 256
        description: The body's field wins
      - name: Calibrant-Segment
        in: header
        schema:
          type: string
          maxLength: 256
        description: The body's field wins
      - name: Calibrant-Language
        in: header
        schema:
          type: string
        description: The body's field wins
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ListedRequest'
            example:
              model: gpt-6-luna
              input: We were billed twice for March.
              questions:
              - type: predicate
                name: refund
                instructions: Is a refund due?
              max_error: 0.05
      responses:
        '200':
          description: The calibrated answers
          headers:
            Calibrant-Decision-Id:
              schema:
                type: string
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedResponse'
        '408':
          description: Sent too slowly
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        '413':
          description: Past a size limit
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        '415':
          description: An unknown Content-Encoding
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        '502':
          description: The upstream is unreachable or unreadable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        '504':
          description: The upstream timed out
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ListedError'
        default:
          description: The upstream's own error, with its status, body and headers
  /v1/models:
    get:
      tags:
      - decisions
      summary: List Models
      operationId: list_models
      security:
      - ApiKey: []
      - {}
      responses:
        '200':
          description: As the upstream gives it
          content:
            application/json:
              schema: {}
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '502':
          description: The upstream is unreachable or unreadable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '504':
          description: The upstream timed out
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        default:
          description: The upstream's own error, with its status, body and headers
  /admin/calibrations:
    post:
      tags:
      - calibrations
      summary: Upload Calibration
      description: Check and store a calibration.json, and activate it unless told not to.
      operationId: upload_calibration
      security:
      - HTTPBearer: []
      parameters:
      - name: activate
        in: query
        required: false
        schema:
          type: boolean
          default: true
          title: Activate
      - name: merge
        in: query
        required: false
        schema:
          type: boolean
          description: Keep the active file's groups for traffic that this file has none for
          default: false
          title: Merge
        description: Keep the active file's groups for traffic that this file has none for
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Uploaded'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '408':
          description: Sent too slowly
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: Past a size limit
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: An unknown Content-Encoding
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CalibrationFile'
            example:
              temperatures:
                default: 2.1
                choice:de: 2.8
              conformal:
                default:
                  '0.9': 0.87
              fitted_on: 600
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
    get:
      tags:
      - calibrations
      summary: List Calibrations
      description: Every stored calibration, newest first.
      operationId: list_calibrations
      security:
      - HTTPBearer: []
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/calibrant__web__calibrations__History'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/calibrations/active:
    get:
      tags:
      - calibrations
      summary: Get Active Calibration
      description: The active file as it was uploaded.
      operationId: get_active_calibration
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CalibrationFile'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: There is no such thing
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      security:
      - HTTPBearer: []
    delete:
      tags:
      - calibrations
      summary: Deactivate Calibration
      description: Go back to raw answers, with no promise. Every stored calibration stays.
      operationId: deactivate_calibration
      responses:
        '204':
          description: Successful Response
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: There is no such thing
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      security:
      - HTTPBearer: []
  /admin/calibrations/{id}:
    get:
      tags:
      - calibrations
      summary: Get Calibration
      description: One file as it was uploaded.
      operationId: get_calibration
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CalibrationFile'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: There is no such thing
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/calibrations/{id}/activate:
    post:
      tags:
      - calibrations
      summary: Activate Calibration
      description: 'Promote or roll back: in force at once on this worker, and within 2 s on all.'
      operationId: activate_calibration
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Uploaded'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '408':
          description: Sent too slowly
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: Past a size limit
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: An unknown Content-Encoding
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: There is no such thing
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/recalibrations:
    get:
      tags:
      - calibrations
      summary: List Recalibrations
      description: The last 50 jobs, newest first.
      operationId: list_recalibrations
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Jobs'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      security:
      - HTTPBearer: []
    post:
      tags:
      - calibrations
      summary: Start Recalibration
      description: Queue a job that fits a candidate from the log's labels.
      operationId: start_recalibration
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Recalibration'
            example:
              activate: if-better
      responses:
        '202':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Started'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '408':
          description: Sent too slowly
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: Past a size limit
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: An unknown Content-Encoding
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      security:
      - HTTPBearer: []
  /admin/recalibrations/{id}:
    get:
      tags:
      - calibrations
      summary: Get Recalibration
      description: A job's status, and once it has ended its candidate, reason and comparison.
      operationId: get_recalibration
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/JobState'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: There is no such thing
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/suspensions:
    get:
      tags:
      - calibrations
      summary: List Suspensions
      description: Those made by hand, and those by evidence against the active calibration's groups.
      operationId: list_suspensions
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Suspensions'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      security:
      - HTTPBearer: []
    post:
      tags:
      - calibrations
      summary: Suspend
      description: 'Stop automation in one group, or in all: at once on this worker, and within 2 s on all.'
      operationId: suspend
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SuspensionRequest'
            example:
              group: team:en
      responses:
        '201':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SuspensionView'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '408':
          description: Sent too slowly
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: Past a size limit
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: An unknown Content-Encoding
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      security:
      - HTTPBearer: []
  /admin/suspensions/{id}:
    delete:
      tags:
      - calibrations
      summary: Lift Suspension
      description: Lift one that was made by hand. One made by evidence ends when the promise is earned again.
      operationId: lift_suspension
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: integer
          maximum: 2147483647
          minimum: 1
          title: Id
      responses:
        '204':
          description: Successful Response
        '403':
          description: It was made by evidence
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: There is no such thing
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/decisions:
    get:
      tags:
      - log
      summary: List Decisions
      description: The log, newest first.
      operationId: list_decisions
      security:
      - HTTPBearer: []
      parameters:
      - name: since
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
          examples:
          - 7d
          title: Since
        description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
      - name: until
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
          examples:
          - 7d
          title: Until
        description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
      - name: language
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Language
      - name: segment
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Segment
      - name: model
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
      - name: calibration
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 2147483647
            minimum: 0
          - type: 'null'
          description: Only its decisions; 0 for none
          title: Calibration
        description: Only its decisions; 0 for none
      - name: reference
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Reference
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the page before
          title: Cursor
        description: The `next_cursor` of the page before
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 50
          title: Limit
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DecisionPage'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/review-queue:
    get:
      tags:
      - log
      summary: Review Queue
      description: Decisions of the audit sample that still have an unlabelled answer, newest first.
      operationId: review_queue
      security:
      - HTTPBearer: []
      parameters:
      - name: since
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
          examples:
          - 7d
          title: Since
        description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
      - name: until
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
          examples:
          - 7d
          title: Until
        description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
      - name: language
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Language
      - name: segment
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Segment
      - name: model
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
      - name: calibration
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 2147483647
            minimum: 0
          - type: 'null'
          description: Only its decisions; 0 for none
          title: Calibration
        description: Only its decisions; 0 for none
      - name: reference
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Reference
      - name: cursor
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The `next_cursor` of the page before
          title: Cursor
        description: The `next_cursor` of the page before
      - name: limit
        in: query
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
          default: 50
          title: Limit
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DecisionPage'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/decisions/{id}:
    get:
      tags:
      - log
      summary: Get Decision
      description: One decision, with its raw and served answers and its labels.
      operationId: get_decision
      security:
      - HTTPBearer: []
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          title: Id
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DecisionView'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: There is no such thing
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /admin/report:
    get:
      tags:
      - log
      summary: Get Report
      description: What `calibrant report --json` prints for the log.
      operationId: get_report
      security:
      - HTTPBearer: []
      parameters:
      - name: since
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
          examples:
          - 7d
          title: Since
        description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
      - name: until
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
          examples:
          - 7d
          title: Until
        description: A date, a time with its zone (else UTC), or an age such as 7d or 12h
      - name: language
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Language
      - name: segment
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Segment
      - name: model
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
      - name: calibration
        in: query
        required: false
        schema:
          anyOf:
          - type: integer
            maximum: 2147483647
            minimum: 0
          - type: 'null'
          description: Only its decisions; 0 for none
          title: Calibration
        description: Only its decisions; 0 for none
      - name: question
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A question's name
          title: Question
        description: A question's name
      - name: source
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: Count only this source's labels
          title: Source
        description: Count only this source's labels
      - name: sampling
        in: query
        required: false
        schema:
          enum:
          - random
          - other
          - all
          type: string
          default: random
          title: Sampling
      - name: band
        in: query
        required: false
        schema:
          type: number
          exclusiveMaximum: 0.5
          exclusiveMinimum: 0
          description: How near to 0 or 1 counts as certain
          default: 0.05
          title: Band
        description: How near to 0 or 1 counts as certain
      - name: recall
        in: query
        required: false
        schema:
          type: number
          maximum: 1
          exclusiveMinimum: 0
          description: The recall that a noul's threshold must reach
          default: 1.0
          title: Recall
        description: The recall that a noul's threshold must reach
      - name: raw_apart
        in: query
        required: false
        schema:
          type: boolean
          description: Set apart the answers that had no calibration, as pages do
          default: false
          title: Raw Apart
        description: Set apart the answers that had no calibration, as pages do
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Report'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /v1/labels:
    post:
      tags:
      - labels
      summary: Upload Labels
      description: Say what proved true. Sending the same labels again changes nothing. The label token opens this route too.
      operationId: upload_labels
      security:
      - HTTPBearer: []
      parameters:
      - name: sampling
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - random
            - audit
            - other
            type: string
          - type: 'null'
          description: 'Leave it out for outcomes: the log decides which count. `random`: a part of the tickets, drawn at
            random. `audit`: from the review queue. `other`: never to count, whatever was said before'
          title: Sampling
        description: 'Leave it out for outcomes: the log decides which count. `random`: a part of the tickets, drawn at random.
          `audit`: from the review queue. `other`: never to count, whatever was said before'
      - name: dry_run
        in: query
        required: false
        schema:
          type: boolean
          default: false
          title: Dry Run
      - name: levels
        in: query
        required: false
        schema:
          anyOf:
          - enum:
            - names
            - positions
            type: string
          - type: 'null'
          description: What a number means as the label of a score whose levels are named by numbers, if the file leaves it
            open
          title: Levels
        description: What a number means as the label of a score whose levels are named by numbers, if the file leaves it
          open
      - name: question
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: The name of the question that all rows are about
          title: Question
        description: The name of the question that all rows are about
      - name: reference_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A helpdesk's own name for it. Only named columns are then read
          title: Reference Column
        description: A helpdesk's own name for it. Only named columns are then read
      - name: label_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A helpdesk's own name for it. Only named columns are then read
          title: Label Column
        description: A helpdesk's own name for it. Only named columns are then read
      - name: source_column
        in: query
        required: false
        schema:
          anyOf:
          - type: string
          - type: 'null'
          description: A helpdesk's own name for it. Only named columns are then read
          title: Source Column
        description: A helpdesk's own name for it. Only named columns are then read
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Receipt'
        '422':
          description: Input that cannot be used, with its place and remedy
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Problems'
        '401':
          description: A missing or wrong token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: Overloaded, or the database is away; retry
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '408':
          description: Sent too slowly
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: Past a size limit
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: An unknown Content-Encoding
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Labels'
            example:
              labels:
              - reference: T-1042
                question: team
                label: billing
          text/csv:
            schema:
              type: string
            example: 'reference,question,label

              T-1042,team,billing

              '
          application/x-ndjson:
            schema:
              type: string
          multipart/form-data:
            schema:
              type: object
              properties:
                file:
                  type: string
                  format: binary
  /healthz:
    get:
      tags:
      - operations
      summary: Healthz
      description: The worker is alive.
      operationId: healthz
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
  /readyz:
    get:
      tags:
      - operations
      summary: Readyz
      description: Ready to serve decisions, which it is even while the database is down. 503 once it is draining.
      operationId: readyz
      responses:
        '200':
          description: Successful Response
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Readiness'
        '503':
          description: Draining before a stop
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /metrics:
    get:
      tags:
      - operations
      summary: Metrics
      description: Prometheus's text format.
      operationId: metrics
      responses:
        '200':
          description: Successful Response
          content:
            text/plain:
              schema:
                type: string
components:
  schemas:
    Answer:
      additionalProperties: true
      description: The upstream's answer with calibrated probabilities, and the fields that were asked for.
      properties:
        set:
          anyOf:
          - items:
              type: string
            type: array
          - type: 'null'
          default: null
          description: Most probable first; never empty; holds `choice`
          title: Set
        coverage:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: The level used, or null with a set of every option
          title: Coverage
        automate:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          title: Automate
        max_error:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: The level used, or null with `automate` false
          title: Max Error
        recall:
          anyOf:
          - additionalProperties:
              anyOf:
              - type: number
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: By option, the level used; or null, with it in every set
          title: Recall
        expected_error:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: Predicted total variation distance to the truth
          title: Expected Error
        trust:
          anyOf:
          - enum:
            - high
            - moderately_high
            - medium
            - low
            type: string
          - type: 'null'
          default: null
          title: Trust
        type:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Type
        probabilities:
          anyOf:
          - additionalProperties:
              type: number
            type: object
          - type: 'null'
          default: null
          title: Probabilities
        noul:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          title: Noul
        choice:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Choice
        score:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          title: Score
        confidence:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          title: Confidence
      title: Answer
      type: object
    AnswerKeys:
      properties:
        sources:
          items:
            $ref: '#/components/schemas/KeyFigures'
          type: array
          title: Sources
        majority:
          $ref: '#/components/schemas/Metrics'
        agreement:
          anyOf:
          - type: number
          - type: 'null'
          title: Agreement
          description: The share of those answers on which all sources agree
        agreed:
          $ref: '#/components/schemas/Confidence'
        contested:
          $ref: '#/components/schemas/Confidence'
      type: object
      required:
      - sources
      - majority
      - agreement
      - agreed
      - contested
      title: AnswerKeys
      description: The figures under each source's labels and their majority, and the answers that several sources labelled.
    AnswerView:
      properties:
        question:
          anyOf:
          - additionalProperties: true
            type: object
          - type: 'null'
          title: Question
          description: As it was asked
        question_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Question Id
        raw:
          title: Raw
          description: The upstream's probabilities
        served:
          title: Served
        group:
          anyOf:
          - type: string
          - type: 'null'
          title: Group
        note:
          anyOf:
          - type: string
            enum:
            - no_calibration
            - unseen_model
            - unseen_question
            - unseen_language
            - needs_text
            - level_not_fitted
            - not_calibratable
            - suspended
            - held_for_audit
          - type: 'null'
          title: Note
        upstream_choice:
          anyOf:
          - type: string
          - type: 'null'
          title: Upstream Choice
          description: The model's own top option, where another is served
      type: object
      required:
      - question
      - question_id
      - raw
      - served
      - group
      - note
      - upstream_choice
      title: AnswerView
    Automated:
      properties:
        level:
          type: number
          title: Level
        n:
          type: integer
          title: N
        share:
          type: number
          title: Share
        error:
          type: number
          title: Error
        interval:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Interval
      type: object
      required:
      - level
      - n
      - share
      - error
      - interval
      title: Automated
    Automation:
      properties:
        threshold:
          type: number
          title: Threshold
        automated:
          type: number
          title: Automated
        error:
          type: number
          title: Error
      type: object
      required:
      - threshold
      - automated
      - error
      title: Automation
    Band:
      properties:
        low:
          type: number
          title: Low
        high:
          type: number
          title: High
        n:
          type: integer
          title: N
        stated:
          type: number
          title: Stated
        proved:
          type: number
          title: Proved
        interval:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Interval
        expected:
          type: number
          title: Expected
        observed:
          type: integer
          title: Observed
      type: object
      required:
      - low
      - high
      - n
      - stated
      - proved
      - interval
      - expected
      - observed
      title: Band
      description: Answers whose stated probability lies from `low` up to `high`.
    Baseline:
      properties:
        size:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Size
        edges:
          items:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: array
          title: Edges
          description: Where the confidence categories divide
          default: []
        counts:
          additionalProperties:
            additionalProperties:
              type: integer
              maximum: 1000000000000000.0
              minimum: 0.0
              ge: 1
            type: object
            minProperties: 1
          propertyNames:
            enum:
            - confidence
            - choice
            - language
            - model
          type: object
          title: Counts
      type: object
      required:
      - size
      - counts
      title: Baseline
      description: 'What traffic looked like: counts by signal and category, from `size` independent answers.'
    Bucket:
      properties:
        trust:
          type: string
          title: Trust
        n:
          type: integer
          title: N
        share:
          type: number
          title: Share
        decision_grade:
          type: number
          title: Decision Grade
        interval:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Interval
      type: object
      required:
      - trust
      - n
      - share
      - decision_grade
      - interval
      title: Bucket
    CalibrationEntry:
      properties:
        id:
          type: integer
          title: Id
        active:
          type: boolean
          title: Active
        created_at:
          type: string
          format: date-time
          title: Created At
        origin:
          type: string
          enum:
          - upload
          - start
          - job
          title: Origin
        kind:
          type: string
          enum:
          - fitted
          - imported
          title: Kind
        fitted_on:
          anyOf:
          - type: integer
          - type: 'null'
          title: Fitted On
        file_name:
          anyOf:
          - type: string
          - type: 'null'
          title: File Name
          description: Of one that came in a form, or with `--calibration`
        activated_at:
          anyOf:
          - type: string
            format: date-time
          - type: 'null'
          title: Activated At
          description: When it was last activated
      type: object
      required:
      - id
      - active
      - created_at
      - origin
      - kind
      - fitted_on
      - file_name
      - activated_at
      title: CalibrationEntry
    CalibrationFile:
      properties:
        temperatures:
          additionalProperties:
            type: number
            maximum: 1000000000000.0
            minimum: 1.0e-06
            exclusiveMinimum: 0.0
          type: object
          minProperties: 1
          title: Temperatures
        conformal:
          additionalProperties:
            additionalProperties:
              type: number
              maximum: 1.0
              minimum: 0.0
            type: object
          type: object
          title: Conformal
          default: {}
        fitted_on:
          anyOf:
          - type: integer
            maximum: 1000000000000000.0
            minimum: 0.0
          - type: 'null'
          title: Fitted On
        min_group:
          anyOf:
          - type: integer
            maximum: 1000000000000000.0
            minimum: 0.0
          - type: 'null'
          title: Min Group
        calibrant:
          anyOf:
          - $ref: '#/components/schemas/FittedSpec'
          - type: 'null'
      additionalProperties: true
      type: object
      required:
      - temperatures
      title: CalibrationFile
      description: A JevOss calibration.json. Other keys are kept and not read.
    Certainty:
      properties:
        band:
          type: number
          title: Band
        n:
          type: integer
          title: N
        high_band_loss_share:
          anyOf:
          - type: number
          - type: 'null'
          title: High Band Loss Share
        low_band_loss_share:
          anyOf:
          - type: number
          - type: 'null'
          title: Low Band Loss Share
        high_band_share:
          type: number
          title: High Band Share
        exactly_0_or_1:
          type: integer
          title: Exactly 0 Or 1
        expected_loss:
          type: number
          title: Expected Loss
        realised_loss:
          type: number
          title: Realised Loss
        by_temperature:
          items:
            $ref: '#/components/schemas/Sensitivity'
          type: array
          title: By Temperature
        by_cap:
          items:
            $ref: '#/components/schemas/Sensitivity'
          type: array
          title: By Cap
      type: object
      required:
      - band
      - n
      - high_band_loss_share
      - low_band_loss_share
      - high_band_share
      - exactly_0_or_1
      - expected_loss
      - realised_loss
      - by_temperature
      - by_cap
      title: Certainty
      description: Where loss sits among accepted answers. A share of loss is null when there was no loss.
    CohortSpec:
      properties:
        labels:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Labels
        items:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Items
        coverage:
          additionalProperties:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: object
          title: Coverage
          description: By level, the least plausibility that is in the set
        max_error:
          additionalProperties:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: object
          title: Max Error
          description: By level, the least top probability that is automated
        error_shown:
          anyOf:
          - additionalProperties:
              type: number
              maximum: 1.0
              minimum: 0.0
            type: object
          - type: 'null'
          title: Error Shown
          description: By `max_error`, a lower bound that also holds
        by_option:
          anyOf:
          - additionalProperties:
              additionalProperties:
                items:
                  type: number
                  maximum: 1.0
                  minimum: 0.0
                type: array
                maxItems: 2
                minItems: 2
              type: object
            propertyNames:
              const: coverage
            type: object
          - type: 'null'
          title: By Option
          description: By promise and level, a threshold for each of two options
        recall:
          anyOf:
          - patternProperties:
              ^(0|[1-9][0-9]{0,5})$:
                $ref: '#/components/schemas/RecallSpec'
            type: object
          - type: 'null'
          title: Recall
          description: By the position of the option
        held_out_accuracy:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Held Out Accuracy
        keepsakes:
          anyOf:
          - items:
              type: integer
              maximum: 1000000000000000.0
              minimum: 0.0
            type: array
          - type: 'null'
          title: Keepsakes
          description: Hashes of a few of those answers
        reference:
          $ref: '#/components/schemas/Baseline'
        history:
          anyOf:
          - $ref: '#/components/schemas/calibrant__calibration__file__History'
          - type: 'null'
      type: object
      required:
      - labels
      - items
      - coverage
      - max_error
      - reference
      title: CohortSpec
      description: Thresholds, and the labelled answers that they rest on.
    Comparison:
      properties:
        answers:
          type: integer
          title: Answers
        items:
          type: integer
          title: Items
        active:
          $ref: '#/components/schemas/Side'
        candidate:
          $ref: '#/components/schemas/Side'
        nll_gain:
          type: number
          title: Nll Gain
          description: The active calibration's log loss less the candidate's
        interval:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Interval
          description: 95%, paired, by item
      type: object
      required:
      - answers
      - items
      - active
      - candidate
      - nll_gain
      - interval
      title: Comparison
    Confidence:
      properties:
        n:
          type: integer
          title: N
        confidence:
          anyOf:
          - type: number
          - type: 'null'
          title: Confidence
      type: object
      required:
      - n
      - confidence
      title: Confidence
    Counted:
      properties:
        answers:
          type: integer
          title: Answers
        items:
          type: integer
          title: Items
          description: The tickets that those answers are about
          default: 0
        not_counted:
          items:
            $ref: '#/components/schemas/NotCounted'
          type: array
          title: Not Counted
      type: object
      required:
      - answers
      - not_counted
      title: Counted
      description: How labelled answers stand now. Later labels can complete a stretch, and so make its earlier ones count.
    Decile:
      properties:
        n:
          type: integer
          title: N
        predicted:
          type: number
          title: Predicted
        observed:
          type: number
          title: Observed
      type: object
      required:
      - n
      - predicted
      - observed
      title: Decile
    DecisionPage:
      properties:
        decisions:
          items:
            $ref: '#/components/schemas/DecisionView'
          type: array
          title: Decisions
        next_cursor:
          anyOf:
          - type: string
          - type: 'null'
          title: Next Cursor
          description: Null at the end. A page may be short, or empty, before that
      type: object
      required:
      - decisions
      - next_cursor
      title: DecisionPage
    DecisionRequest:
      additionalProperties: true
      description: The upstream's request. All but the promises, `trust`, `reference`, `segment` and the ids is forwarded.
      properties:
        coverage:
          anyOf:
          - exclusiveMaximum: 1
            exclusiveMinimum: 0
            type: number
          - additionalProperties:
              anyOf:
              - exclusiveMaximum: 1
                exclusiveMinimum: 0
                type: number
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: 'Add a `set` that holds the truth this often: a level, or one by question name'
          title: Coverage
        max_error:
          anyOf:
          - exclusiveMaximum: 1
            exclusiveMinimum: 0
            type: number
          - additionalProperties:
              anyOf:
              - exclusiveMaximum: 1
                exclusiveMinimum: 0
                type: number
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: 'Add `automate`, with at most this share of errors: a level, or one by question name'
          title: Max Error
        recall:
          anyOf:
          - additionalProperties:
              anyOf:
              - additionalProperties:
                  anyOf:
                  - exclusiveMaximum: 1
                    exclusiveMinimum: 0
                    type: number
                  - type: 'null'
                type: object
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: 'By question and option: where that is the truth, this often in `set` and not automated as another'
          title: Recall
        trust:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          description: Add `expected_error` and `trust`
          title: Trust
        reference:
          anyOf:
          - type: string
          - type: integer
          - type: 'null'
          default: null
          description: The caller's own id, for late labels
          title: Reference
        segment:
          anyOf:
          - type: string
          - type: integer
          - type: 'null'
          default: null
          description: A part of the caller's traffic, such as a tenant
          title: Segment
        question_ids:
          anyOf:
          - additionalProperties:
              anyOf:
              - type: string
              - type: integer
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: By question name. Those with the same id, type and options are one question
          title: Question Ids
        language:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: Else `lang`, the header, or detected from the state
          title: Language
        model:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Model
        state:
          anyOf:
          - type: string
          - additionalProperties: true
            type: object
          - items: {}
            type: array
          - type: 'null'
          title: State
        questions:
          additionalProperties:
            $ref: '#/components/schemas/Question'
          title: Questions
          type: object
      required:
      - state
      - questions
      title: DecisionRequest
      type: object
    DecisionResponse:
      additionalProperties: true
      properties:
        model:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Model
        answers:
          additionalProperties:
            $ref: '#/components/schemas/Answer'
          title: Answers
          type: object
        x_calibrant:
          $ref: '#/components/schemas/Stamp'
      required:
      - answers
      - x_calibrant
      title: DecisionResponse
      type: object
    DecisionView:
      properties:
        id:
          type: string
          title: Id
        created_at:
          type: string
          format: date-time
          title: Created At
        model:
          type: string
          title: Model
        language:
          type: string
          title: Language
        segment:
          anyOf:
          - type: string
          - type: 'null'
          title: Segment
        calibration:
          anyOf:
          - type: integer
          - type: 'null'
          title: Calibration
        reference:
          anyOf:
          - type: string
          - type: 'null'
          title: Reference
        audit:
          type: boolean
          title: Audit
        audit_rate:
          anyOf:
          - type: number
          - type: 'null'
          title: Audit Rate
          description: The chance that it had of being drawn for audit
        state:
          title: State
          description: Null unless the service ran with --log-state
        answers:
          additionalProperties:
            $ref: '#/components/schemas/AnswerView'
          type: object
          title: Answers
        labels:
          items:
            $ref: '#/components/schemas/LabelView'
          type: array
          title: Labels
      type: object
      required:
      - id
      - created_at
      - model
      - language
      - segment
      - calibration
      - reference
      - audit
      - audit_rate
      - state
      - answers
      - labels
      title: DecisionView
    Error:
      properties:
        detail:
          $ref: '#/components/schemas/ErrorDetail'
      required:
      - detail
      title: Error
      type: object
    ErrorDetail:
      properties:
        error_type:
          title: Error Type
          type: string
        message:
          title: Message
          type: string
      required:
      - error_type
      - message
      title: ErrorDetail
      type: object
    FittedSpec:
      properties:
        format:
          type: integer
          enum:
          - 1
          - 2
          title: Format
        decision_grade:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Decision Grade
        models:
          additionalProperties:
            $ref: '#/components/schemas/ModelSpec'
          type: object
          title: Models
        groups:
          items:
            $ref: '#/components/schemas/GroupSpec'
          type: array
          title: Groups
        questions:
          additionalProperties:
            $ref: '#/components/schemas/QuestionSpec'
          type: object
          title: Questions
          description: By key, those with a group of their own
          default: {}
        reference:
          $ref: '#/components/schemas/Baseline'
      type: object
      required:
      - format
      - decision_grade
      - models
      - groups
      - reference
      title: FittedSpec
    GroupSection:
      properties:
        n:
          type: integer
          title: N
        accuracy:
          anyOf:
          - type: number
          - type: 'null'
          title: Accuracy
        brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Brier
          description: 'Summed over options: twice the binary Brier for a noul'
        nll:
          anyOf:
          - type: number
          - type: 'null'
          title: Nll
        ece:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece
        kl_to_gold:
          anyOf:
          - type: number
          - type: 'null'
          title: Kl To Gold
          description: Over the answers that have a soft target
        auroc:
          anyOf:
          - type: number
          - type: 'null'
          title: Auroc
        coverage@5%:
          anyOf:
          - type: number
          - type: 'null'
          title: Coverage@5%
        soft_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Soft Brier
        tvd:
          anyOf:
          - type: number
          - type: 'null'
          title: Tvd
        ece_debiased:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece Debiased
          description: ECE without the part that a sample's noise adds
        intervals:
          additionalProperties:
            anyOf:
            - prefixItems:
              - type: number
              - type: number
              type: array
              maxItems: 2
              minItems: 2
            - type: 'null'
          type: object
          title: Intervals
          description: 95%, by item. Both ECEs have that of the true figure
        binary_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Binary Brier
          description: For nouls only
        reliability:
          items:
            $ref: '#/components/schemas/Band'
          type: array
          title: Reliability
          description: On the probability of yes for nouls, else of the top option
        accuracy_by_confidence:
          items:
            $ref: '#/components/schemas/Band'
          type: array
          title: Accuracy By Confidence
        distinct_probabilities:
          type: integer
          title: Distinct Probabilities
        share_between:
          anyOf:
          - type: number
          - type: 'null'
          title: Share Between
          description: The share of stated probabilities from 0.1 to 0.9
        items:
          type: integer
          title: Items
        bands_on:
          type: string
          enum:
          - 'yes'
          - top
          title: Bands On
        calibrations:
          items:
            anyOf:
            - type: integer
            - type: 'null'
          type: array
          title: Calibrations
          description: Those that served these answers; null stands for none
        mixed_calibrations:
          type: boolean
          title: Mixed Calibrations
          description: If so, figures that depend on sharpness are pooled across them
        raw:
          anyOf:
          - $ref: '#/components/schemas/Measures'
          - type: 'null'
        top_changed:
          anyOf:
          - type: number
          - type: 'null'
          title: Top Changed
          description: The share whose top option is not the model's own, if calibrated
        yardsticks:
          anyOf:
          - $ref: '#/components/schemas/Yardsticks'
          - type: 'null'
        answer_keys:
          anyOf:
          - $ref: '#/components/schemas/AnswerKeys'
          - type: 'null'
        promises:
          items:
            $ref: '#/components/schemas/PromiseKept'
          type: array
          title: Promises
        not_promised:
          items:
            $ref: '#/components/schemas/NotPromised'
          type: array
          title: Not Promised
          description: The usual levels that the calibration gives to none of these
        sets:
          items:
            $ref: '#/components/schemas/LevelCovered'
          type: array
          title: Sets
        max_error:
          items:
            $ref: '#/components/schemas/Automated'
          type: array
          title: Max Error
        automation:
          items:
            $ref: '#/components/schemas/Automation'
          type: array
          title: Automation
        recall_rule:
          anyOf:
          - $ref: '#/components/schemas/RecallRule'
          - type: 'null'
        certainty:
          anyOf:
          - $ref: '#/components/schemas/Certainty'
          - type: 'null'
        trust:
          anyOf:
          - $ref: '#/components/schemas/TrustFigures'
          - type: 'null'
        question:
          type: string
          title: Question
        key:
          anyOf:
          - type: string
          - type: 'null'
          title: Key
        type:
          anyOf:
          - type: string
          - type: 'null'
          title: Type
        instructions:
          anyOf:
          - type: string
          - type: 'null'
          title: Instructions
        language:
          anyOf:
          - type: string
          - type: 'null'
          title: Language
        model:
          anyOf:
          - type: string
          - type: 'null'
          title: Model
      type: object
      required:
      - n
      - accuracy
      - brier
      - nll
      - ece
      - kl_to_gold
      - auroc
      - coverage@5%
      - soft_brier
      - tvd
      - ece_debiased
      - intervals
      - binary_brier
      - reliability
      - accuracy_by_confidence
      - distinct_probabilities
      - share_between
      - items
      - bands_on
      - calibrations
      - mixed_calibrations
      - raw
      - top_changed
      - yardsticks
      - answer_keys
      - promises
      - not_promised
      - sets
      - max_error
      - automation
      - recall_rule
      - certainty
      - trust
      - question
      - key
      - type
      - instructions
      - language
      - model
      title: GroupSection
      description: One question in one language from one model, or with no `key` all the rest.
    GroupSpec:
      properties:
        labels:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Labels
        items:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Items
        coverage:
          additionalProperties:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: object
          title: Coverage
          description: By level, the least plausibility that is in the set
        max_error:
          additionalProperties:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: object
          title: Max Error
          description: By level, the least top probability that is automated
        error_shown:
          anyOf:
          - additionalProperties:
              type: number
              maximum: 1.0
              minimum: 0.0
            type: object
          - type: 'null'
          title: Error Shown
          description: By `max_error`, a lower bound that also holds
        by_option:
          anyOf:
          - additionalProperties:
              additionalProperties:
                items:
                  type: number
                  maximum: 1.0
                  minimum: 0.0
                type: array
                maxItems: 2
                minItems: 2
              type: object
            propertyNames:
              const: coverage
            type: object
          - type: 'null'
          title: By Option
          description: By promise and level, a threshold for each of two options
        recall:
          anyOf:
          - patternProperties:
              ^(0|[1-9][0-9]{0,5})$:
                $ref: '#/components/schemas/RecallSpec'
            type: object
          - type: 'null'
          title: Recall
          description: By the position of the option
        held_out_accuracy:
          anyOf:
          - type: number
            maximum: 1.0
            minimum: 0.0
          - type: 'null'
          title: Held Out Accuracy
        keepsakes:
          anyOf:
          - items:
              type: integer
              maximum: 1000000000000000.0
              minimum: 0.0
            type: array
          - type: 'null'
          title: Keepsakes
          description: Hashes of a few of those answers
        reference:
          $ref: '#/components/schemas/Baseline'
        history:
          anyOf:
          - $ref: '#/components/schemas/calibrant__calibration__file__History'
          - type: 'null'
        name:
          type: string
          maxLength: 400
          minLength: 1
          title: Name
        model:
          type: string
          title: Model
        scope:
          type: string
          enum:
          - question_language
          - question
          - pooled
          title: Scope
        serves:
          additionalProperties:
            items:
              type: string
            type: array
          type: object
          title: Serves
          description: Languages by question key, or by type and size for new questions
        scaling:
          $ref: '#/components/schemas/ScalingSpec'
        segments:
          anyOf:
          - additionalProperties:
              $ref: '#/components/schemas/CohortSpec'
            type: object
          - type: 'null'
          title: Segments
        borrowed:
          anyOf:
          - type: boolean
          - type: 'null'
          title: Borrowed
          description: Whether its own thresholds rest on a segment's labels
        forecast:
          anyOf:
          - additionalProperties:
              items:
                $ref: '#/components/schemas/ProspectSpec'
              type: array
            type: object
          - type: 'null'
          title: Forecast
          description: By `max_error`
      type: object
      required:
      - labels
      - items
      - coverage
      - max_error
      - reference
      - name
      - model
      - scope
      - serves
      - scaling
      title: GroupSpec
      description: Its own thresholds are for the traffic that is in none of its `segments`. All share the scaling.
    Health:
      properties:
        status:
          type: string
          const: ok
          title: Status
          default: ok
      type: object
      title: Health
    JobState:
      properties:
        id:
          type: integer
          title: Id
        created_at:
          type: string
          format: date-time
          title: Created At
        status:
          type: string
          enum:
          - queued
          - running
          - succeeded
          - declined
          - failed
          title: Status
        calibration:
          anyOf:
          - type: integer
          - type: 'null'
          title: Calibration
          description: The candidate, once it is stored
        activated:
          type: boolean
          title: Activated
        reason:
          anyOf:
          - type: string
          - type: 'null'
          title: Reason
          description: Why it ended as it did; until then, any progress
        comparison:
          anyOf:
          - $ref: '#/components/schemas/Comparison'
          - type: 'null'
      type: object
      required:
      - id
      - created_at
      - status
      - calibration
      - activated
      - reason
      - comparison
      title: JobState
    Jobs:
      properties:
        recalibrations:
          items:
            $ref: '#/components/schemas/JobState'
          type: array
          title: Recalibrations
      type: object
      required:
      - recalibrations
      title: Jobs
    KeyFigures:
      properties:
        n:
          type: integer
          title: N
        accuracy:
          anyOf:
          - type: number
          - type: 'null'
          title: Accuracy
        brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Brier
          description: 'Summed over options: twice the binary Brier for a noul'
        nll:
          anyOf:
          - type: number
          - type: 'null'
          title: Nll
        ece:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece
        kl_to_gold:
          anyOf:
          - type: number
          - type: 'null'
          title: Kl To Gold
          description: Over the answers that have a soft target
        auroc:
          anyOf:
          - type: number
          - type: 'null'
          title: Auroc
        coverage@5%:
          anyOf:
          - type: number
          - type: 'null'
          title: Coverage@5%
        soft_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Soft Brier
        tvd:
          anyOf:
          - type: number
          - type: 'null'
          title: Tvd
        source:
          type: string
          title: Source
      type: object
      required:
      - n
      - accuracy
      - brier
      - nll
      - ece
      - kl_to_gold
      - auroc
      - coverage@5%
      - soft_brier
      - tvd
      - source
      title: KeyFigures
    LabelRecord:
      description: Give `decision_id` or `reference`.
      properties:
        decision_id:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Decision Id
        reference:
          anyOf:
          - type: string
          - type: integer
          - type: 'null'
          default: null
          title: Reference
        question:
          title: Question
          type: string
        label:
          anyOf:
          - type: string
          - type: integer
          - type: boolean
          description: An option, or `none of these`
          title: Label
        dist:
          anyOf:
          - additionalProperties:
              type: number
            type: object
          - type: 'null'
          default: null
          description: Shares or vote counts by option
          title: Dist
        source:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Source
        loss:
          anyOf:
          - minimum: 0
            type: number
          - type: 'null'
          default: null
          description: What an error on this answer costs
          title: Loss
      required:
      - question
      - label
      title: LabelRecord
      type: object
    LabelView:
      properties:
        question:
          type: string
          title: Question
        label:
          type: string
          title: Label
        source:
          type: string
          title: Source
        dist:
          anyOf:
          - additionalProperties:
              type: number
            type: object
          - type: 'null'
          title: Dist
        loss:
          anyOf:
          - type: number
          - type: 'null'
          title: Loss
        random:
          type: boolean
          title: Random
          description: False for one that was marked as never to count
        sampling:
          type: string
          enum:
          - trusted
          - random
          - audit
          - outcome
          - other
          title: Sampling
          description: What was said of it; `trusted` for a random one from the first release
        superseded:
          type: boolean
          title: Superseded
        created_at:
          type: string
          format: date-time
          title: Created At
      type: object
      required:
      - question
      - label
      - source
      - dist
      - loss
      - random
      - sampling
      - superseded
      - created_at
      title: LabelView
    Labels:
      properties:
        labels:
          items:
            $ref: '#/components/schemas/LabelRecord'
          title: Labels
          type: array
      required:
      - labels
      title: Labels
      type: object
    LevelCovered:
      properties:
        n:
          type: integer
          title: N
        coverage:
          type: number
          title: Coverage
        interval:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Interval
        size:
          type: number
          title: Size
        level:
          type: number
          title: Level
        by_option:
          items:
            $ref: '#/components/schemas/OptionCovered'
          type: array
          title: By Option
          description: By true option, worst first. The promise is only the average
      type: object
      required:
      - n
      - coverage
      - interval
      - size
      - level
      - by_option
      title: LevelCovered
    LexiconSpec:
      properties:
        phrases:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Phrases
        options:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Options
        scale:
          type: number
          maximum: 1000000000000.0
          minimum: 1.0e-30
          title: Scale
        needs_known_phrase:
          type: boolean
          title: Needs Known Phrase
        table:
          type: string
          title: Table
      type: object
      required:
      - phrases
      - options
      - scale
      - needs_known_phrase
      - table
      title: LexiconSpec
      description: What a state's words add to each option. `table` holds hashes of phrases and their weights, and no text.
    ListedAnswer:
      additionalProperties: true
      description: The same in OpenAI's shape. A refusal passes through.
      properties:
        set:
          anyOf:
          - items:
              anyOf:
              - type: string
              - type: boolean
              - type: integer
            type: array
          - type: 'null'
          default: null
          description: Values; for a predicate, `yes` and `no`
          title: Set
        coverage:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: The level used, or null with a set of every option
          title: Coverage
        automate:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          title: Automate
        max_error:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: The level used, or null with `automate` false
          title: Max Error
        recall:
          anyOf:
          - additionalProperties:
              anyOf:
              - type: number
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: By option, the level used; or null, with it in every set
          title: Recall
        expected_error:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          description: Predicted total variation distance to the truth
          title: Expected Error
        trust:
          anyOf:
          - enum:
            - high
            - moderately_high
            - medium
            - low
            type: string
          - type: 'null'
          default: null
          title: Trust
        type:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Type
        name:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Name
        probabilities:
          anyOf:
          - items:
              $ref: '#/components/schemas/ListedProbability'
            type: array
          - type: 'null'
          default: null
          title: Probabilities
        probability:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          title: Probability
        choice:
          anyOf:
          - type: string
          - type: boolean
          - type: 'null'
          default: null
          title: Choice
        score:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          title: Score
        confidence:
          anyOf:
          - type: number
          - type: 'null'
          default: null
          title: Confidence
      title: ListedAnswer
      type: object
    ListedChoice:
      additionalProperties: true
      properties:
        value:
          anyOf:
          - type: string
          - type: boolean
          title: Value
        description:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Description
      required:
      - value
      title: ListedChoice
      type: object
    ListedError:
      properties:
        error:
          $ref: '#/components/schemas/ListedErrorDetail'
      required:
      - error
      title: ListedError
      type: object
    ListedErrorDetail:
      properties:
        message:
          title: Message
          type: string
        type:
          title: Type
          type: string
        param:
          anyOf:
          - type: string
          - type: 'null'
          title: Param
        code:
          anyOf:
          - type: string
          - type: 'null'
          title: Code
      required:
      - message
      - type
      - param
      - code
      title: ListedErrorDetail
      type: object
    ListedLevel:
      additionalProperties: true
      properties:
        label:
          title: Label
          type: string
        description:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Description
      required:
      - label
      title: ListedLevel
      type: object
    ListedProbability:
      additionalProperties: true
      properties:
        value:
          anyOf:
          - type: string
          - type: boolean
          - type: integer
          title: Value
        label:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Label
        probability:
          title: Probability
          type: number
      required:
      - value
      - probability
      title: ListedProbability
      type: object
    ListedQuestion:
      additionalProperties: true
      properties:
        type:
          description: choice, score or predicate; other types pass through
          title: Type
          type: string
        name:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: With none it goes by its position, and if shared by `name#2`
          title: Name
        instructions:
          anyOf:
          - type: string
          - additionalProperties: true
            type: object
          - items: {}
            type: array
          - type: 'null'
          default: null
          title: Instructions
        choices:
          anyOf:
          - items:
              $ref: '#/components/schemas/ListedChoice'
            type: array
          - type: 'null'
          default: null
          title: Choices
        levels:
          anyOf:
          - items:
              $ref: '#/components/schemas/ListedLevel'
            type: array
          - type: 'null'
          default: null
          title: Levels
      required:
      - type
      title: ListedQuestion
      type: object
    ListedRequest:
      additionalProperties: true
      description: OpenAI's request. Calibrant's fields, `language` among them, are not forwarded.
      properties:
        coverage:
          anyOf:
          - exclusiveMaximum: 1
            exclusiveMinimum: 0
            type: number
          - additionalProperties:
              anyOf:
              - exclusiveMaximum: 1
                exclusiveMinimum: 0
                type: number
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: 'Add a `set` that holds the truth this often: a level, or one by question name'
          title: Coverage
        max_error:
          anyOf:
          - exclusiveMaximum: 1
            exclusiveMinimum: 0
            type: number
          - additionalProperties:
              anyOf:
              - exclusiveMaximum: 1
                exclusiveMinimum: 0
                type: number
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: 'Add `automate`, with at most this share of errors: a level, or one by question name'
          title: Max Error
        recall:
          anyOf:
          - additionalProperties:
              anyOf:
              - additionalProperties:
                  anyOf:
                  - exclusiveMaximum: 1
                    exclusiveMinimum: 0
                    type: number
                  - type: 'null'
                type: object
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: 'By question and option: where that is the truth, this often in `set` and not automated as another'
          title: Recall
        trust:
          anyOf:
          - type: boolean
          - type: 'null'
          default: null
          description: Add `expected_error` and `trust`
          title: Trust
        reference:
          anyOf:
          - type: string
          - type: integer
          - type: 'null'
          default: null
          description: The caller's own id, for late labels
          title: Reference
        segment:
          anyOf:
          - type: string
          - type: integer
          - type: 'null'
          default: null
          description: A part of the caller's traffic, such as a tenant
          title: Segment
        question_ids:
          anyOf:
          - additionalProperties:
              anyOf:
              - type: string
              - type: integer
              - type: 'null'
            type: object
          - type: 'null'
          default: null
          description: By question name. Those with the same id, type and options are one question
          title: Question Ids
        language:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: Else `lang`, the header, or detected from the state
          title: Language
        model:
          title: Model
          type: string
        input:
          anyOf:
          - type: string
          - items:
              additionalProperties: true
              type: object
            type: array
          title: Input
        questions:
          items:
            $ref: '#/components/schemas/ListedQuestion'
          title: Questions
          type: array
      required:
      - model
      - input
      - questions
      title: ListedRequest
      type: object
    ListedResponse:
      additionalProperties: true
      properties:
        model:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          title: Model
        answers:
          items:
            $ref: '#/components/schemas/ListedAnswer'
          title: Answers
          type: array
        x_calibrant:
          $ref: '#/components/schemas/Stamp'
      required:
      - answers
      - x_calibrant
      title: ListedResponse
      type: object
    Measures:
      properties:
        n:
          type: integer
          title: N
        accuracy:
          anyOf:
          - type: number
          - type: 'null'
          title: Accuracy
        brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Brier
          description: 'Summed over options: twice the binary Brier for a noul'
        nll:
          anyOf:
          - type: number
          - type: 'null'
          title: Nll
        ece:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece
        kl_to_gold:
          anyOf:
          - type: number
          - type: 'null'
          title: Kl To Gold
          description: Over the answers that have a soft target
        auroc:
          anyOf:
          - type: number
          - type: 'null'
          title: Auroc
        coverage@5%:
          anyOf:
          - type: number
          - type: 'null'
          title: Coverage@5%
        soft_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Soft Brier
        tvd:
          anyOf:
          - type: number
          - type: 'null'
          title: Tvd
        ece_debiased:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece Debiased
          description: ECE without the part that a sample's noise adds
        intervals:
          additionalProperties:
            anyOf:
            - prefixItems:
              - type: number
              - type: number
              type: array
              maxItems: 2
              minItems: 2
            - type: 'null'
          type: object
          title: Intervals
          description: 95%, by item. Both ECEs have that of the true figure
        binary_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Binary Brier
          description: For nouls only
        reliability:
          items:
            $ref: '#/components/schemas/Band'
          type: array
          title: Reliability
          description: On the probability of yes for nouls, else of the top option
        accuracy_by_confidence:
          items:
            $ref: '#/components/schemas/Band'
          type: array
          title: Accuracy By Confidence
        distinct_probabilities:
          type: integer
          title: Distinct Probabilities
        share_between:
          anyOf:
          - type: number
          - type: 'null'
          title: Share Between
          description: The share of stated probabilities from 0.1 to 0.9
      type: object
      required:
      - n
      - accuracy
      - brier
      - nll
      - ece
      - kl_to_gold
      - auroc
      - coverage@5%
      - soft_brier
      - tvd
      - ece_debiased
      - intervals
      - binary_brier
      - reliability
      - accuracy_by_confidence
      - distinct_probabilities
      - share_between
      title: Measures
      description: All that is measured on one set of probabilities.
    Metrics:
      properties:
        n:
          type: integer
          title: N
        accuracy:
          anyOf:
          - type: number
          - type: 'null'
          title: Accuracy
        brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Brier
          description: 'Summed over options: twice the binary Brier for a noul'
        nll:
          anyOf:
          - type: number
          - type: 'null'
          title: Nll
        ece:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece
        kl_to_gold:
          anyOf:
          - type: number
          - type: 'null'
          title: Kl To Gold
          description: Over the answers that have a soft target
        auroc:
          anyOf:
          - type: number
          - type: 'null'
          title: Auroc
        coverage@5%:
          anyOf:
          - type: number
          - type: 'null'
          title: Coverage@5%
        soft_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Soft Brier
        tvd:
          anyOf:
          - type: number
          - type: 'null'
          title: Tvd
      type: object
      required:
      - n
      - accuracy
      - brier
      - nll
      - ece
      - kl_to_gold
      - auroc
      - coverage@5%
      - soft_brier
      - tvd
      title: Metrics
    ModelSpec:
      properties:
        fallbacks:
          additionalProperties:
            $ref: '#/components/schemas/ScalingSpec'
          type: object
          title: Fallbacks
          description: By type, for answers that no group serves
        probes:
          items:
            $ref: '#/components/schemas/ProbeSpec'
          type: array
          title: Probes
          description: Best first; the first whose features are at hand is used
      type: object
      required:
      - fallbacks
      - probes
      title: ModelSpec
    NotCounted:
      properties:
        reason:
          type: string
          title: Reason
          description: incomplete, unchecked, skewed, marked or earlier
        answers:
          type: integer
          title: Answers
        message:
          type: string
          title: Message
      type: object
      required:
      - reason
      - answers
      - message
      title: NotCounted
    NotPromised:
      properties:
        promise:
          type: string
          title: Promise
        level:
          type: number
          title: Level
      type: object
      required:
      - promise
      - level
      title: NotPromised
    OptionCovered:
      properties:
        n:
          type: integer
          title: N
        coverage:
          type: number
          title: Coverage
        interval:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Interval
        size:
          type: number
          title: Size
        option:
          type: string
          title: Option
        title:
          type: string
          title: Title
          description: 'The same, but for a score: the level''s own text'
      type: object
      required:
      - n
      - coverage
      - interval
      - size
      - option
      - title
      title: OptionCovered
    ProbeSpec:
      properties:
        features:
          type: string
          enum:
          - basic
          - text
          - activations
          title: Features
        source:
          anyOf:
          - type: string
          - type: 'null'
          title: Source
        intercept:
          type: number
          maximum: 1000000000000.0
          minimum: -1000000000000.0
          title: Intercept
        basic:
          items:
            type: number
            maximum: 1000000000000.0
            minimum: -1000000000000.0
          type: array
          maxItems: 7
          minItems: 7
          title: Basic
        rich:
          items:
            type: number
            maximum: 1000000000000.0
            minimum: -1000000000000.0
          type: array
          title: Rich
          default: []
        edges:
          anyOf:
          - additionalProperties:
              type: number
              maximum: 1.0
              minimum: 0.0
            propertyNames:
              enum:
              - high
              - moderately_high
              - medium
            type: object
          - type: 'null'
          title: Edges
          description: The highest predicted error in each bucket that was earned, for any other question
        question_edges:
          additionalProperties:
            additionalProperties:
              type: number
              maximum: 1.0
              minimum: 0.0
            propertyNames:
              enum:
              - high
              - moderately_high
              - medium
            type: object
          type: object
          title: Question Edges
          description: The same, by the key of a question
          default: {}
      type: object
      required:
      - features
      - intercept
      - basic
      title: ProbeSpec
      description: A linear predictor of an answer's error. `source` is the embedder or the layer behind `rich`.
    ProblemDetail:
      properties:
        loc:
          items:
            anyOf:
            - type: string
            - type: integer
          title: Loc
          type: array
        msg:
          title: Msg
          type: string
        type:
          title: Type
          type: string
      required:
      - loc
      - msg
      - type
      title: ProblemDetail
      type: object
    Problems:
      properties:
        detail:
          items:
            $ref: '#/components/schemas/ProblemDetail'
          title: Detail
          type: array
      required:
      - detail
      title: Problems
      type: object
    PromiseKept:
      properties:
        promise:
          type: string
          title: Promise
        option:
          anyOf:
          - type: string
          - type: 'null'
          title: Option
          description: For `recall`
        title:
          anyOf:
          - type: string
          - type: 'null'
          title: Title
          description: 'The same, but for a score: the level''s own text'
        level:
          type: number
          title: Level
        n:
          type: integer
          title: N
        share:
          type: number
          title: Share
        allowed:
          type: number
          title: Allowed
          description: The share of those answers that may fail it
        failed:
          type: number
          title: Failed
        interval:
          prefixItems:
          - type: number
          - type: number
          type: array
          maxItems: 2
          minItems: 2
          title: Interval
      type: object
      required:
      - promise
      - level
      - n
      - share
      - allowed
      - failed
      - interval
      title: PromiseKept
      description: 'How a promise did on the `n` answers that it was about: the `share` of all that a calibration served.'
    ProspectSpec:
      properties:
        multiple:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Multiple
        low:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Low
        likely:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: Likely
        high:
          type: number
          maximum: 1.0
          minimum: 0.0
          title: High
      type: object
      required:
      - multiple
      - low
      - likely
      - high
      title: ProspectSpec
      description: The share automated with this `multiple` of the labels, and its likely range. A multiple of 1 is as it
        stands.
    Question:
      additionalProperties: true
      properties:
        type:
          description: choice, score or noul; other types pass through
          title: Type
          type: string
        instructions:
          anyOf:
          - type: string
          - additionalProperties: true
            type: object
          - items: {}
            type: array
          - type: 'null'
          default: null
          title: Instructions
        criteria:
          anyOf:
          - additionalProperties: true
            type: object
          - items: {}
            type: array
          - type: 'null'
          default: null
          title: Criteria
      required:
      - type
      title: Question
      type: object
    QuestionSpec:
      properties:
        name:
          type: string
          title: Name
        wording:
          type: string
          title: Wording
      type: object
      required:
      - name
      - wording
      title: QuestionSpec
      description: What a question was, for telling users how a new one differs from it.
    Readiness:
      properties:
        status:
          type: string
          const: ok
          title: Status
          default: ok
        calibration:
          anyOf:
          - type: integer
          - type: 'null'
          title: Calibration
        database:
          type: string
          enum:
          - up
          - down
          title: Database
      type: object
      required:
      - calibration
      - database
      title: Readiness
    Recalibration:
      additionalProperties: false
      properties:
        activate:
          anyOf:
          - enum:
            - never
            - if-better
            type: string
          - type: 'null'
          default: null
          description: never; with `reask`, if-better
          title: Activate
        reask:
          anyOf:
          - maxLength: 200
            minLength: 1
            type: string
          - type: 'null'
          default: null
          description: Ask this model about the labelled states, and add its groups beside the others
          title: Reask
        days:
          default: 30
          description: How far back to read the log
          exclusiveMinimum: 0
          maximum: 36500
          title: Days
          type: number
        allow_reorder:
          default: true
          description: Serve what the fit believes, even another top option
          title: Allow Reorder
          type: boolean
        no_text:
          default: false
          description: Learn nothing from the words of logged states
          title: No Text
          type: boolean
        decision_grade:
          default: 0.16
          exclusiveMaximum: 1
          exclusiveMinimum: 0
          title: Decision Grade
          type: number
      title: Recalibration
      type: object
    RecallRule:
      properties:
        target:
          type: number
          title: Target
        threshold:
          type: number
          title: Threshold
        n:
          type: integer
          title: N
        catches:
          type: integer
          title: Catches
        misses:
          type: integer
          title: Misses
        false_alarms:
          type: integer
          title: False Alarms
        precision:
          anyOf:
          - type: number
          - type: 'null'
          title: Precision
        recall:
          anyOf:
          - type: number
          - type: 'null'
          title: Recall
      type: object
      required:
      - target
      - threshold
      - n
      - catches
      - misses
      - false_alarms
      - precision
      - recall
      title: RecallRule
      description: The highest threshold on yes that reaches `target` recall on one half, and how it does on the other.
    RecallSpec:
      properties:
        labels:
          type: integer
          maximum: 1000000000000000.0
          minimum: 0.0
          title: Labels
        effective:
          type: number
          minimum: 0.0
          title: Effective
          description: How many independent, equal labels those are as good as
        thresholds:
          additionalProperties:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: object
          title: Thresholds
          description: By level, the least belief in the option that is not passed over
        withheld:
          anyOf:
          - additionalProperties:
              $ref: '#/components/schemas/WithheldSpec'
            type: object
          - type: 'null'
          title: Withheld
      type: object
      required:
      - labels
      - effective
      - thresholds
      title: RecallSpec
    Receipt:
      properties:
        accepted:
          type: integer
          title: Accepted
          description: Labels that were new, or corrected an earlier one. A row may label several
        unchanged:
          type: integer
          title: Unchanged
          description: Labels that were known already, or that a later row replaced
        blank:
          type: integer
          title: Blank
          description: Rows that were skipped, since their label is empty
        unmatched_count:
          type: integer
          title: Unmatched Count
          description: Rows for which the log has no answer
        unmatched:
          items:
            $ref: '#/components/schemas/Remark'
          type: array
          title: Unmatched
          description: The first 100 of those
        conflicting_count:
          type: integer
          title: Conflicting Count
          description: Rows that contradict an earlier row, or another source's label
        conflicting:
          items:
            $ref: '#/components/schemas/Remark'
          type: array
          title: Conflicting
          description: The first 100 of those
        counted:
          anyOf:
          - $ref: '#/components/schemas/Counted'
          - type: 'null'
          description: Of the answers that this upload labels; null for a dry run
        random:
          type: boolean
          title: Random
          description: Whether all of them count; for a dry run, whether they were declared a sample
      type: object
      required:
      - accepted
      - unchanged
      - blank
      - unmatched_count
      - unmatched
      - conflicting_count
      - conflicting
      - counted
      - random
      title: Receipt
    Remark:
      properties:
        row:
          type: integer
          title: Row
        decision_id:
          anyOf:
          - type: string
          - type: 'null'
          title: Decision Id
        reference:
          anyOf:
          - type: string
          - type: 'null'
          title: Reference
        question:
          type: string
          title: Question
        reason:
          type: string
          title: Reason
      type: object
      required:
      - row
      - decision_id
      - reference
      - question
      - reason
      title: Remark
      description: A row that did not do what its sender may expect.
    Report:
      properties:
        overall:
          $ref: '#/components/schemas/Section'
        groups:
          items:
            $ref: '#/components/schemas/GroupSection'
          type: array
          title: Groups
        contested:
          type: integer
          title: Contested
          description: Answers left out because their sources tie
        other_labels:
          anyOf:
          - $ref: '#/components/schemas/Metrics'
          - type: 'null'
          description: Labels that do not count, when they are left out
        missing:
          type: number
          title: Missing
          description: The share of the measured traffic whose labels are due and missing
        uncalibrated:
          anyOf:
          - $ref: '#/components/schemas/Metrics'
          - type: 'null'
          description: What `raw_apart` left out
        unserved:
          type: integer
          title: Unserved
          description: Answers for which the given calibration has no group
          default: 0
        flattered:
          items:
            type: string
          type: array
          title: Flattered
          description: Groups that seem to have been fitted on these answers
          default: []
        whole_decisions:
          items:
            $ref: '#/components/schemas/WholeDecisions'
          type: array
          title: Whole Decisions
          default: []
        warnings:
          items:
            type: string
          type: array
          title: Warnings
          description: Harm that an average hides, each with its remedy
          default: []
      type: object
      required:
      - overall
      - groups
      - contested
      - other_labels
      - missing
      title: Report
    ScalingSpec:
      properties:
        floors:
          items:
            type: number
            maximum: 1000000000000.0
            minimum: 1.0e-30
          type: array
          maxItems: 16
          minItems: 1
          title: Floors
        lead:
          type: boolean
          title: Lead
          default: false
        confusion:
          anyOf:
          - items:
              items:
                type: number
                maximum: 1000000000000.0
                minimum: 1.0e-30
              type: array
            type: array
          - type: 'null'
          title: Confusion
        bias:
          anyOf:
          - items:
              type: number
              maximum: 1000000000000.0
              minimum: -1000000000000.0
            type: array
          - type: 'null'
          title: Bias
        weights:
          items:
            type: number
            maximum: 1000000000000.0
            minimum: -1000000000000.0
          type: array
          title: Weights
        reorder:
          type: boolean
          title: Reorder
          default: false
        text:
          anyOf:
          - $ref: '#/components/schemas/LexiconSpec'
          - type: 'null'
      type: object
      required:
      - floors
      - weights
      title: ScalingSpec
      description: The terms and weights of a fitted scaling.
    Section:
      properties:
        n:
          type: integer
          title: N
        accuracy:
          anyOf:
          - type: number
          - type: 'null'
          title: Accuracy
        brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Brier
          description: 'Summed over options: twice the binary Brier for a noul'
        nll:
          anyOf:
          - type: number
          - type: 'null'
          title: Nll
        ece:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece
        kl_to_gold:
          anyOf:
          - type: number
          - type: 'null'
          title: Kl To Gold
          description: Over the answers that have a soft target
        auroc:
          anyOf:
          - type: number
          - type: 'null'
          title: Auroc
        coverage@5%:
          anyOf:
          - type: number
          - type: 'null'
          title: Coverage@5%
        soft_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Soft Brier
        tvd:
          anyOf:
          - type: number
          - type: 'null'
          title: Tvd
        ece_debiased:
          anyOf:
          - type: number
          - type: 'null'
          title: Ece Debiased
          description: ECE without the part that a sample's noise adds
        intervals:
          additionalProperties:
            anyOf:
            - prefixItems:
              - type: number
              - type: number
              type: array
              maxItems: 2
              minItems: 2
            - type: 'null'
          type: object
          title: Intervals
          description: 95%, by item. Both ECEs have that of the true figure
        binary_brier:
          anyOf:
          - type: number
          - type: 'null'
          title: Binary Brier
          description: For nouls only
        reliability:
          items:
            $ref: '#/components/schemas/Band'
          type: array
          title: Reliability
          description: On the probability of yes for nouls, else of the top option
        accuracy_by_confidence:
          items:
            $ref: '#/components/schemas/Band'
          type: array
          title: Accuracy By Confidence
        distinct_probabilities:
          type: integer
          title: Distinct Probabilities
        share_between:
          anyOf:
          - type: number
          - type: 'null'
          title: Share Between
          description: The share of stated probabilities from 0.1 to 0.9
        items:
          type: integer
          title: Items
        bands_on:
          type: string
          enum:
          - 'yes'
          - top
          title: Bands On
        calibrations:
          items:
            anyOf:
            - type: integer
            - type: 'null'
          type: array
          title: Calibrations
          description: Those that served these answers; null stands for none
        mixed_calibrations:
          type: boolean
          title: Mixed Calibrations
          description: If so, figures that depend on sharpness are pooled across them
        raw:
          anyOf:
          - $ref: '#/components/schemas/Measures'
          - type: 'null'
        top_changed:
          anyOf:
          - type: number
          - type: 'null'
          title: Top Changed
          description: The share whose top option is not the model's own, if calibrated
        yardsticks:
          anyOf:
          - $ref: '#/components/schemas/Yardsticks'
          - type: 'null'
        answer_keys:
          anyOf:
          - $ref: '#/components/schemas/AnswerKeys'
          - type: 'null'
        promises:
          items:
            $ref: '#/components/schemas/PromiseKept'
          type: array
          title: Promises
        not_promised:
          items:
            $ref: '#/components/schemas/NotPromised'
          type: array
          title: Not Promised
          description: The usual levels that the calibration gives to none of these
        sets:
          items:
            $ref: '#/components/schemas/LevelCovered'
          type: array
          title: Sets
        max_error:
          items:
            $ref: '#/components/schemas/Automated'
          type: array
          title: Max Error
        automation:
          items:
            $ref: '#/components/schemas/Automation'
          type: array
          title: Automation
        recall_rule:
          anyOf:
          - $ref: '#/components/schemas/RecallRule'
          - type: 'null'
        certainty:
          anyOf:
          - $ref: '#/components/schemas/Certainty'
          - type: 'null'
        trust:
          anyOf:
          - $ref: '#/components/schemas/TrustFigures'
          - type: 'null'
      type: object
      required:
      - n
      - accuracy
      - brier
      - nll
      - ece
      - kl_to_gold
      - auroc
      - coverage@5%
      - soft_brier
      - tvd
      - ece_debiased
      - intervals
      - binary_brier
      - reliability
      - accuracy_by_confidence
      - distinct_probabilities
      - share_between
      - items
      - bands_on
      - calibrations
      - mixed_calibrations
      - raw
      - top_changed
      - yardsticks
      - answer_keys
      - promises
      - not_promised
      - sets
      - max_error
      - automation
      - recall_rule
      - certainty
      - trust
      title: Section
      description: Its own measures are of calibrated probabilities when `raw` is there beside them.
    Sensitivity:
      properties:
        setting:
          type: number
          title: Setting
        expected_loss:
          type: number
          title: Expected Loss
      type: object
      required:
      - setting
      - expected_loss
      title: Sensitivity
    Side:
      properties:
        nll:
          type: number
          title: Nll
        ece:
          type: number
          title: Ece
        promised:
          type: number
          title: Promised
          description: The share of answers that get a set at 0.9
        coverage:
          anyOf:
          - type: number
          - type: 'null'
          title: Coverage
          description: Of those answers
        set_size:
          anyOf:
          - type: number
          - type: 'null'
          title: Set Size
      type: object
      required:
      - nll
      - ece
      - promised
      - coverage
      - set_size
      title: Side
    Stamp:
      properties:
        decision_id:
          anyOf:
          - type: string
          - type: 'null'
          description: Null if the decision could be written nowhere
          title: Decision Id
        calibration:
          anyOf:
          - type: integer
          - type: 'null'
          title: Calibration
        language:
          title: Language
          type: string
        audit:
          title: Audit
          type: boolean
        answers:
          additionalProperties:
            $ref: '#/components/schemas/Treatment'
          title: Answers
          type: object
      required:
      - decision_id
      - calibration
      - language
      - audit
      - answers
      title: Stamp
      type: object
    Started:
      properties:
        id:
          type: integer
          title: Id
      type: object
      required:
      - id
      title: Started
    SuspensionRequest:
      additionalProperties: false
      properties:
        group:
          anyOf:
          - type: string
          - type: 'null'
          default: null
          description: A group of the active calibration; null for all
          title: Group
      title: SuspensionRequest
      type: object
    SuspensionView:
      properties:
        id:
          type: integer
          title: Id
        created_at:
          type: string
          format: date-time
          title: Created At
        origin:
          type: string
          enum:
          - hand
          - evidence
          title: Origin
        group:
          anyOf:
          - type: string
          - type: 'null'
          title: Group
          description: Null for all groups
        promise:
          anyOf:
          - type: string
          - type: 'null'
          title: Promise
          description: The one that labels show to fail; null for one made by hand
        reason:
          type: string
          title: Reason
      type: object
      required:
      - id
      - created_at
      - origin
      - group
      - promise
      - reason
      title: SuspensionView
    Suspensions:
      properties:
        suspensions:
          items:
            $ref: '#/components/schemas/SuspensionView'
          type: array
          title: Suspensions
      type: object
      required:
      - suspensions
      title: Suspensions
    Treatment:
      properties:
        group:
          anyOf:
          - type: string
          - type: 'null'
          title: Group
        scope:
          anyOf:
          - enum:
            - segment
            - question_language
            - question
            - pooled
            - imported
            type: string
          - type: 'null'
          description: The traffic that the promises average over
          title: Scope
        note:
          anyOf:
          - enum:
            - no_calibration
            - unseen_model
            - unseen_question
            - unseen_language
            - needs_text
            - level_not_fitted
            - not_calibratable
            - suspended
            - held_for_audit
            type: string
          - type: 'null'
          default: null
          title: Note
        labels_needed:
          anyOf:
          - additionalProperties:
              type: integer
            type: object
          - type: 'null'
          default: null
          description: For each option whose recall is null, the fewest labels of it that would earn it
          title: Labels Needed
        upstream_choice:
          anyOf:
          - type: string
          - type: boolean
          - type: integer
          - type: 'null'
          default: null
          description: The model's own, if another is served
          title: Upstream Choice
      required:
      - group
      - scope
      title: Treatment
      type: object
    TrustFigures:
      properties:
        decision_grade:
          type: number
          title: Decision Grade
        pearson:
          anyOf:
          - type: number
          - type: 'null'
          title: Pearson
        buckets:
          items:
            $ref: '#/components/schemas/Bucket'
          type: array
          title: Buckets
        deciles:
          items:
            $ref: '#/components/schemas/Decile'
          type: array
          title: Deciles
      type: object
      required:
      - decision_grade
      - pearson
      - buckets
      - deciles
      title: TrustFigures
    Uploaded:
      properties:
        id:
          type: integer
          title: Id
        active:
          type: boolean
          title: Active
      type: object
      required:
      - id
      - active
      title: Uploaded
    WholeDecisions:
      properties:
        level:
          anyOf:
          - type: number
          - type: 'null'
          title: Level
          description: The `max_error` of each answer; null for the log as it was served
        n:
          type: integer
          title: N
        share:
          type: number
          title: Share
        any_error:
          anyOf:
          - type: number
          - type: 'null'
          title: Any Error
          description: The share of those with a wrong answer. No promise bounds it
        interval:
          anyOf:
          - prefixItems:
            - type: number
            - type: number
            type: array
            maxItems: 2
            minItems: 2
          - type: 'null'
          title: Interval
      type: object
      required:
      - level
      - n
      - share
      - any_error
      - interval
      title: WholeDecisions
      description: 'Among `n` decisions with several answers, all labelled: the `share` with every answer automated.'
    WithheldSpec:
      properties:
        answers:
          items:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: array
          title: Answers
          description: Those that go to a person instead
        errors:
          items:
            type: number
            maximum: 1.0
            minimum: 0.0
          type: array
          title: Errors
          description: Those of them whose truth is the option
      type: object
      required:
      - answers
      - errors
      title: WithheldSpec
      description: For each `max_error` from the loosest on, shares of what it would automate. Zeros at the end are left off.
    Yardsticks:
      properties:
        uniform:
          type: number
          title: Uniform
        base_rate:
          type: number
          title: Base Rate
      type: object
      required:
      - uniform
      - base_rate
      title: Yardsticks
      description: The Brier score of always answering uniformly, and of always answering each question's base rate.
    calibrant__calibration__file__History:
      properties:
        through:
          type: number
          title: Through
          description: The newest that a job fitted the group on, or taught its text from
        changed_at:
          anyOf:
          - type: number
          - type: 'null'
          title: Changed At
          description: Labels from before this are of other traffic
        reasked_from:
          anyOf:
          - type: number
          - type: 'null'
          title: Reasked From
          description: The oldest, if it was asked about others' states
      type: object
      required:
      - through
      title: History
      description: Times of decisions, in seconds since 1970.
    calibrant__web__calibrations__History:
      properties:
        active:
          anyOf:
          - type: integer
          - type: 'null'
          title: Active
        calibrations:
          items:
            $ref: '#/components/schemas/CalibrationEntry'
          type: array
          title: Calibrations
      type: object
      required:
      - active
      - calibrations
      title: History
  securitySchemes:
    HTTPBearer:
      type: http
      description: The admin token
      scheme: bearer
    ApiKey:
      type: http
      scheme: bearer
      description: The upstream's key, or one of CALIBRANT_API_KEYS where that is set
